"""How much of a server `measure` keeps busy, beside a bare asyncio client and distilabel.

    python benchmarks/serving/run.py [--peer PYTHON] [--latency SECONDS] [--url URL --model NAME]

Without a URL it starts slots.py. With one, it compares completion tokens a second, from the first request to the last
reply. PYTHON is that of an environment with distilabel[openai]. Every client has as many requests in flight.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from unittest.mock import patch
from urllib.request import urlopen

import aiohttp

from hardset import pipeline
from hardset.rollout.engines.server import ServerEngine

HERE = Path(__file__).parent
SAMPLES, MAX_TOKENS = 4, 24


def write_problems(folder, count, name):
    """Write problems that start with `name`. Those of two names share no cached prefix but the template's."""
    path = Path(mkdtemp(dir=folder), "problems.jsonl")
    rows = ({"question": f"{name} {number} : tell me a long story.", "answer": "7"} for number in range(count))
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def with_hardset(problems, url, model, in_flight, **settings):
    """Measure the problems, and return the completion tokens a second."""
    times, generate = [], ServerEngine.generate

    async def timed(*arguments):
        times.append(time.monotonic())
        samples = await generate(*arguments)
        times.append(time.monotonic())
        return samples

    server = {"base_url": url, "model": model, "concurrency": in_flight, "send_seed": False, "max_tokens": MAX_TOKENS}
    with patch.object(ServerEngine, "generate", timed):
        done = pipeline.measure(problems, problems.parent / "out", prompt="{{ question }}", **server, **settings)
    return done.tokens.bought.completion / (max(times) - min(times))


def fixed(*arguments):
    return with_hardset(*arguments, rollouts=SAMPLES, fixed=True)


def adaptive(*arguments):
    return with_hardset(*arguments, rollouts=32)


def bare(problems, url, model, in_flight):
    """Return the completion tokens a second of a plain asyncio client, which neither grades nor stores."""

    async def ask(session, question):
        messages = [{"role": "user", "content": question}]
        body = {"model": model, "messages": messages, "n": SAMPLES, "max_tokens": MAX_TOKENS, "temperature": 1.0}
        async with session.post(f"{url}/chat/completions", json=body) as reply:
            return (await reply.json())["usage"]["completion_tokens"]

    async def ask_all():
        connector, patient = aiohttp.TCPConnector(limit=in_flight), aiohttp.ClientTimeout()
        async with aiohttp.ClientSession(connector=connector, timeout=patient) as session:
            questions = [json.loads(line)["question"] for line in problems.read_text().splitlines()]
            start = time.monotonic()
            return sum(await asyncio.gather(*(ask(session, each) for each in questions))) / (time.monotonic() - start)

    return asyncio.run(ask_all())


def distilabel(problems, url, model, in_flight):
    command = [given.peer, HERE / "with_distilabel.py", problems, url, model, in_flight, SAMPLES, MAX_TOKENS]
    quiet = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "DISTILABEL_LOG_LEVEL": "ERROR"}
    return float(subprocess.check_output(list(map(str, command)), env=quiet, stderr=subprocess.DEVNULL).split()[-1])


def on_loopback(folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, HERE / "slots.py", str(given.latency)], **pipes) as server:
        url = f"http://127.0.0.1:{int(server.stdout.readline())}/v1"
        problem_counts = {bare: 20_000, fixed: 20_000, adaptive: 6000}
        if given.peer:
            problem_counts[distilabel] = 1280
        for client, count in problem_counts.items():
            start = time.process_time()
            client(write_problems(folder, count, "Problem"), url, "slots", 128)
            share = json.load(urlopen(f"{url}/used"))
            print(
                f"{client.__name__}: {share:.1%} of the capacity, {time.process_time() - start:.0f} CPU s", flush=True
            )


def on_a_real_server(folder):
    """Time the clients in turn, and then the other way round, so that the machine's drift falls on all."""
    clients = [bare, fixed, distilabel] if given.peer else [bare, fixed]
    rates = {}
    bare(write_problems(folder, 8, "Warm"), given.url, given.model, 8)
    for name, client in zip("ABCDEF", [*clients, *reversed(clients)], strict=False):
        rates.setdefault(client.__name__, []).append(
            client(write_problems(folder, 24, name), given.url, given.model, 8)
        )
    for name, (first, second) in rates.items():
        share = (first + second) / sum(rates["bare"])
        print(f"{name}: {first:.1f} and {second:.1f} tokens a second, {share:.1%} of bare")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    for flag in ("--peer", "--url", "--model"):
        parser.add_argument(flag)
    parser.add_argument("--latency", type=float, default=0.5)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if given.url:
            on_a_real_server(scratch)
        else:
            on_loopback(scratch)
