"""A read-only stand-in for the Hub on loopback, holding one dataset: `someone/sums`."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

NAME, COMMIT = "someone/sums", "a" * 40


class Hub(ThreadingHTTPServer):
    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = files
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def entries(self):
        folders = {path.rpartition("/")[0] for path in self.files} - {""}
        files = [{"type": "file", "path": path, "size": len(data), "oid": path} for path, data in self.files.items()]
        return files + [{"type": "directory", "path": path, "oid": path} for path in folders]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, files = unquote(urlsplit(self.path).path), self.server.files
        if NAME not in path:
            return self.send(b"{}", 404, "RepoNotFound")
        if "/resolve/" in path:
            name = path.split("/resolve/")[1].partition("/")[2]
            return self.send(files[name]) if name in files else self.send(b"{}", 404, "EntryNotFound")
        if "/tree/" in path:
            folder = path.split("/tree/")[1].partition("/")[2]
            found = [entry for entry in self.server.entries() if entry["path"].startswith(folder and folder + "/")]
            if "recursive=true" not in self.path.lower():
                found = [entry for entry in found if entry["path"].rpartition("/")[0] == folder]
            return self.send(json.dumps(found).encode()) if found else self.send(b"{}", 404, "EntryNotFound")
        info = {"id": NAME, "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
        return self.send(json.dumps(info).encode())

    do_HEAD = do_GET

    def do_POST(self):
        paths = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode()).get("paths", [])
        self.send(json.dumps([entry for entry in self.server.entries() if entry["path"] in paths]).encode())

    def send(self, body, status=200, error=None):
        self.send_response(status)
        headers = {"Content-Length": len(body), "ETag": hashlib.sha1(body).hexdigest(), "X-Repo-Commit": COMMIT}
        for name, value in (headers | ({"X-Error-Code": error} if error else {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *args):
        pass
