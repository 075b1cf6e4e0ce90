"""OpenAI's Batch API on loopback, in front of the scripted server's model."""

import json
import time
from email.parser import BytesParser

from tests.support.server import DROP, Handler, Reply, Server, error


class BatchServer(Server):
    """This server also takes batches, which run until `finish` is called.

    `after(call)` runs when a call has taken effect. It may return what is to be sent in place of its reply.
    """

    def __init__(self):
        super().__init__(BatchHandler)
        self.files, self.batches = {}, {}
        self.after = lambda call: None
        self.lines = []

    def finish(self, status="completed", most=None):
        """End each running batch, with replies for its first `most` lines. They come in another order."""
        for batch in (each for each in self.batches.values() if each["status"] == "in_progress"):
            asked = list(map(json.loads, self.files[batch["input_file_id"]].splitlines()))
            outputs, errors = [], []
            for place, line in enumerate(asked):
                result = {"id": f"batch_req_{place}", "custom_id": line["custom_id"], "response": None, "error": None}
                if most is not None and place >= most:
                    errors.append(result | {"error": {"code": "batch_expired", "message": "It was not run in time."}})
                    continue
                self.lines.append(line)
                got = self.script(line["body"]) or self.answer(line["body"])
                result["response"] = {"status_code": got.status, "body": got.body}
                if got.status == 200:
                    outputs.append(result)
                else:
                    errors.append(result)
            batch["status"] = status
            for field, lines in (("output_file_id", outputs), ("error_file_id", errors)):
                batch[field] = self.store("".join(json.dumps(each) + "\n" for each in lines[::-1])) if lines else None

    def store(self, text):
        name = f"file-{len(self.files)}"
        self.files[name] = text
        return name


class BatchHandler(Handler):
    def do_POST(self):
        if self.path.endswith("completions"):
            return super().do_POST()
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/v1/files":
            form = BytesParser().parsebytes(f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode() + body)
            (file,) = (part for part in form.get_payload() if part.get_filename())
            return self.answer("upload", {"id": self.server.store(file.get_payload(decode=True).decode())})
        asked, name = json.loads(body), f"batch_{len(self.server.batches)}"
        ids = [json.loads(line)["custom_id"] for line in self.server.files[asked["input_file_id"]].splitlines()]
        if len(set(ids)) < len(ids) or max(map(len, ids)) > 64:
            return self.send(error(400, "Each custom_id must be unique, and at most 64 characters long."))
        self.server.batches[name] = asked | {"id": name, "status": "in_progress", "created_at": int(time.time())}
        return self.answer("create", self.server.batches[name])

    def do_GET(self):
        match self.path.partition("?")[0].split("/")[2:]:
            case ["batches"]:
                self.answer("list", {"data": list(self.server.batches.values())[::-1], "has_more": False})
            case ["batches", name]:
                self.answer("retrieve", self.server.batches[name])
            case ["files", name, "content"]:
                self.answer("download", self.server.files[name])
            case _:
                super().do_GET()

    def answer(self, call, body):
        if (instead := self.server.after(call)) is DROP:
            self.close_connection = True
        else:
            self.send(instead or Reply(200, body))
