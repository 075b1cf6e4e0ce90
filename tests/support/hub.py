"""A stand-in for the Hub's dataset API on loopback. It takes uploads by Git LFS, and not by Xet."""

import base64
import hashlib
import json
import os
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

import yaml

TOKEN = "hf_standInToken"
_REPO = r"(?:/api)?/datasets/([^/]+/[^/]+?)(?:\.git)?"  # /api/datasets/owner/name or /datasets/owner/name.git
_REST = r"(?:/(.*))?$"  # /resolve/main/README.md
_PATH = re.compile(_REPO + _REST)


class Route(NamedTuple):
    """A route is what follows the repository's name in a request's path, such as resolve/main/README.md."""

    action: str = ""
    revision: str = ""
    path: str = ""


@dataclass
class Repo:
    files: dict
    private: bool = False
    commits: int = 0

    @property
    def sha(self):
        return hashlib.sha1(repr(sorted(self.files.items())).encode()).hexdigest()

    def entries(self):
        folders = {path.rpartition("/")[0] for path in self.files} - {""}
        files = [{"type": "file", "path": path, "size": len(data), "oid": path} for path, data in self.files.items()]
        return files + [{"type": "directory", "path": path, "oid": path} for path in folders]


class Hub(ThreadingHTTPServer):
    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs, self.writes = {}, {}, []
        self.before_upload = lambda: 200
        own = {"HF_ENDPOINT": self.url, "HF_HOME": str(home), "HF_TOKEN": TOKEN, "HF_HUB_DISABLE_XET": "1"}
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")} | own
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def route(self):
        """Look up the request's repository, if the caller may see it, and return the rest of the path."""
        found = _PATH.match(unquote(urlsplit(self.path).path))
        self.name, rest = found.groups(default="") if found else ("", "")
        self.repo = self.server.repos.get(self.name)
        self.is_owner = self.headers["Authorization"] == f"Bearer {TOKEN}"
        if self.repo and self.repo.private and not self.is_owner:
            self.repo = None
        return Route(*rest.split("/", 2))

    def do_GET(self):
        action, _, path = self.route()
        if not self.repo:
            return self.send({}, 404, "RepoNotFound")
        files = self.repo.files
        if action == "resolve":
            return self.send(files[path]) if path in files else self.send({}, 404, "EntryNotFound")
        if action == "tree":
            folder = f"{path}/" if path else ""
            found = [entry for entry in self.repo.entries() if entry["path"].startswith(folder)]
            if "recursive=true" not in self.path.lower():
                found = [entry for entry in found if entry["path"].rpartition("/")[0] == path]
            return self.send(found) if found or not path else self.send({}, 404, "EntryNotFound")
        siblings = [{"rfilename": name} for name in files]
        card = yaml.safe_load((files.get("README.md") or b"---").split(b"---")[1])
        info = {"id": self.name, "sha": self.repo.sha, "private": self.repo.private}
        return self.send(info | {"siblings": siblings, "cardData": card})

    do_HEAD = do_GET

    def do_POST(self):
        action, body = self.route().action, self.body()
        if action == "paths-info":
            paths = parse_qs(body.decode()).get("paths", [])
            return self.send([entry for entry in self.repo.entries() if entry["path"] in paths])
        if self.path == "/api/validate-yaml":
            errors = [{"message": "license must be one of the known ones"}] if b"no-such-licence" in body else []
            return self.send({"errors": errors, "warnings": []}, 400 if errors else 200)
        self.server.writes.append(self.path)
        if not self.is_owner:
            return self.send({"error": "Invalid credentials"}, 401)
        if action == "commit":
            return self.commit([json.loads(line) for line in body.splitlines()])
        request = json.loads(body)
        if self.path == "/api/repos/create":
            name = f"{request['organization']}/{request['name']}"
            self.server.repos[name] = Repo({".gitattributes": b""}, private=is_private(request))
            return self.send({"url": f"{self.server.url}/datasets/{name}"})
        if action == "preupload":
            modes = {file["path"]: "lfs" if ".parquet" in file["path"] else "regular" for file in request["files"]}
            files = [{"path": path, "uploadMode": mode, "shouldIgnore": False} for path, mode in modes.items()]
            return self.send({"files": files})
        if action == "info":
            link = self.server.url + "/blob/"
            objects = [each | {"actions": {"upload": {"href": link + each["oid"]}}} for each in request["objects"]]
            return self.send({"transfer": "basic", "objects": objects})
        return self.send({}, 404)

    def do_PUT(self):
        self.server.writes.append(self.path)
        body = self.body()
        if self.route().action == "settings":
            self.repo.private = is_private(json.loads(body))
            return self.send({})
        self.server.blobs[hashlib.sha256(body).hexdigest()] = body
        return self.send({}, self.server.before_upload())

    def commit(self, lines):
        header, *changes = lines
        if header["value"].get("parentCommit", self.repo.sha) != self.repo.sha:
            return self.send({"error": "A commit has happened since"}, 412)
        for change in changes:
            kind, value = change["key"], change["value"]
            if kind == "deletedFile":
                del self.repo.files[value["path"]]
            else:
                content = self.server.blobs[value["oid"]] if kind == "lfsFile" else base64.b64decode(value["content"])
                self.repo.files[value["path"]] = content
        self.repo.commits += 1
        url = f"{self.server.url}/datasets/{self.name}/commit/{self.repo.sha}"
        return self.send({"commitUrl": url, "commitOid": self.repo.sha})

    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def send(self, body, status=200, error=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        headers = {"Content-Length": len(body), "ETag": hashlib.sha1(body).hexdigest()}
        if self.repo:
            headers["X-Repo-Commit"] = self.repo.sha
        if error:
            headers["X-Error-Code"] = error
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *args):
        pass


def is_private(request):
    return request.get("private") or request.get("visibility") == "private"
