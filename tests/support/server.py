"""A scripted OpenAI-compatible server on loopback.

Its model answers "What is A + B?" rightly with probability (A mod 5) / 4, decided by the prompt and the seed. Like
vLLM, it seeds the i-th choice `seed + i`.
"""

import json
import random
import re
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DROP = object()
"""A script returns this to close the connection without a reply."""
_OF_A_STREAM = {"Content-Type": "text/event-stream"}


@dataclass
class Reply:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


@dataclass
class Stream:
    """A stream is a reply of server-sent events.

    Among them, a number is a pause in seconds, a text is sent as it is, and DROP ends the stream.
    """

    events: Iterable


def events_of(body, request):
    """Split a whole reply as OpenAI does: a role, the text in pieces, the finish_reason, and at last the usage."""
    shared = {name: value for name, value in body.items() if name not in ("choices", "usage")}
    for choice in body["choices"]:
        fields = choice.get("message") or {}
        deltas = [{"delta": {"role": "assistant"}}] if "message" in choice else [{"text": choice["text"]}]
        for name, text in fields.items():
            halves = [text[: len(text) // 2], text[len(text) // 2 :]] if isinstance(text, str) else [text]
            deltas += [{"delta": {name: half}} for half in halves]
        for each in [*deltas, {"delta": {}, "finish_reason": choice["finish_reason"]}]:
            yield shared | {"choices": [{"index": choice["index"], "finish_reason": None} | each]}
    if "usage" in body and request.get("stream_options", {}).get("include_usage"):
        yield shared | {"choices": [], "usage": body["usage"]}
    yield "data: [DONE]\n\n"


def error(status, message, headers=None, **more):
    return Reply(status, {"error": {"message": message, **more}}, headers or {})


def reply(*messages, finish="stop"):
    choices = [{"index": i, "message": message, "finish_reason": finish} for i, message in enumerate(messages)]
    return Reply(200, {"choices": choices, "usage": {"prompt_tokens": 10, "completion_tokens": 5 * len(messages)}})


def saying(request, text, finish="stop"):
    """Return a reply in which every choice that the request asks for has this text."""
    return reply(*[{"content": text}] * request.get("n", 1), finish=finish)


def prompt_of(request):
    content = request["messages"][-1]["content"] if "messages" in request else request["prompt"]
    return content if isinstance(content, str) else content[-1]["text"]


def model_text(prompt, seed):
    """Return what the scripted model says, as a checker, a reformulator or a solver of sums."""
    if "Verdict:" in prompt:
        return "They agree.\nVerdict: same"
    if prompt.count("Let $k$ be 40 + 60."):
        if "What is $k$?" in prompt:
            return "It is \\boxed{100}."
        prompt = prompt.replace("+ $k$", "+ 100")
    found = re.search(r"What is (\d+) \+ (\d+)\?", prompt)
    if not found:
        return "Yes."
    a, b = int(found[1]), int(found[2])
    if prompt.startswith("Rewrite") and "Sub-problem:" in prompt:
        body = prompt.rpartition("to rewrite: ")[2].replace("+ 100", "+ $k$")
        return f"Number: 100\nSub-problem: Let $k$ be 40 + 60.\nProblem: {body}"
    if prompt.startswith("Rewrite"):
        kind = "term" if "abstract term" in prompt else "story"
        return f"Here is a {kind} to think about. {prompt.rpartition('Problem: ')[2]}"
    rng = random.Random(f"{prompt}/{seed}" if seed is not None else None)
    chance = 0.9 if "Now add" in prompt else (a % 5) / 4
    answer = a + b if rng.random() < chance else a + b + rng.randint(1, 1000)
    return f"The sum is \\boxed{{{answer}}}."


class Server(ThreadingHTTPServer):
    """This server answers as its `script` says, and records what it was asked.

    `script(request)` may return a Reply, a Stream, DROP, or None for the model's own reply.
    A Reply with choices is streamed if the request asks for that, unless `streams` is turned off.
    """

    daemon_threads = True
    request_queue_size = 512

    def __init__(self, handler=None, port=0):
        super().__init__(("127.0.0.1", port), handler or Handler)
        self.streams = True
        self.paths = set()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = lambda request: None
        self.requests = []
        self.keys = set()
        self.sold = []  # (prompt, seed) of each sample that the model produced
        self.in_flight = self.most_in_flight = 0
        self.lock = threading.Lock()
        self.stopped = False
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()

    def stop(self):
        if not self.stopped:
            self.stopped = True
            self.shutdown()
            self.server_close()

    def answer(self, request, n=None):
        prompt, seed = prompt_of(request), request.get("seed")
        seeds = [None if seed is None else seed + i for i in range(n or request.get("n", 1))]
        self.sold.extend((prompt, seed) for seed in seeds)
        whole = reply(*({"content": model_text(prompt, seed)} for seed in seeds))
        if "prompt" in request:
            for choice in whole.body["choices"]:
                choice["text"] = choice.pop("message")["content"]
        return whole

    def handle_error(self, request, client_address):
        """Ignore a broken connection, as clients here are killed on purpose."""


def _has_choices(result):
    """Say whether a reply is well enough formed to be streamed."""
    if result.status != 200 or not isinstance(result.body, dict):
        return False
    choices = result.body.get("choices")
    if not choices:
        return False
    return all(isinstance(each, dict) and {"index", "finish_reason"} <= each.keys() for each in choices)


def event_text(event):
    return event if isinstance(event, str) else f"data: {json.dumps(event)}\n\n"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.send(Reply(200, {"object": "list", "data": [{"id": "toy", "object": "model"}]}))

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(request)
            server.paths.add(self.path)
            server.last_headers = self.headers
            server.keys.add(self.headers["Authorization"])
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        try:
            result = DROP if server.stopped else server.script(request) or server.answer(request)
        finally:
            with server.lock:
                server.in_flight -= 1
        if result is DROP:
            self.close_connection = True
        elif isinstance(result, Stream):
            self.stream(result.events)
        elif request.get("stream") and server.streams and _has_choices(result):
            self.send(Reply(200, "".join(map(event_text, events_of(result.body, request))), _OF_A_STREAM))
        else:
            self.send(result)

    def stream(self, events):
        self.send_response(200)
        for name, value in (_OF_A_STREAM | {"Transfer-Encoding": "chunked"}).items():
            self.send_header(name, value)
        self.end_headers()
        for event in events:
            if event is DROP:
                self.close_connection = True
                return
            if isinstance(event, float):
                time.sleep(event)
            else:
                piece = event_text(event).encode()
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def send(self, result):
        body = result.body.encode() if isinstance(result.body, str) else json.dumps(result.body).encode()
        self.send_response(result.status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **result.headers}.items():
            self.send_header(name, str(value))
        with suppress(OSError):
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *args):
        pass
