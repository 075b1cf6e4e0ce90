"""A loopback server with 128 slots and uneven latency: `python slots.py MEAN_SECONDS`. It prints its port.

A request takes one slot, for a log-normal time. GET gives the share of the slots' time that was used since the last
GET, from the first request to the last reply. Its model gets "Problem N" right with a probability of (N mod 10) / 10.
"""

import asyncio
import json
import random
import sys
import time
from functools import cache

from aiohttp import web

SLOTS, SPREAD = 128, 0.8
slots, spans = asyncio.Semaphore(SLOTS), []


async def complete(request):
    body = await request.json()
    prompt = body["messages"][-1]["content"]
    rng = random.Random(f"{prompt}/{body.get('seed', len(spans))}")
    seconds = float(sys.argv[1]) * min(rng.lognormvariate(-(SPREAD**2) / 2, SPREAD), 5)
    answers = [7 if rng.random() < int(prompt.split()[1]) % 10 / 10 else 1 for _ in range(body.get("n") or 1)]
    texts = [f"It comes to \\boxed{{{answer}}}." for answer in answers]
    usage = {"prompt_tokens": 20, "completion_tokens": 10 * len(texts), "total_tokens": 20 + 10 * len(texts)}
    async with slots:
        start = time.monotonic()
        if body.get("stream"):
            response = await streamed(request, texts, usage, seconds)
        else:
            response = await whole(texts, usage, seconds)
        spans.append((start, time.monotonic()))
    return response


async def whole(texts, usage, seconds):
    await asyncio.sleep(seconds)
    said = ({"role": "assistant", "content": text} for text in texts)
    choices = [{"index": place, "message": each, "finish_reason": "stop"} for place, each in enumerate(said)]
    return web.json_response({"choices": choices, "usage": usage})


async def streamed(request, texts, usage, seconds):
    """Send each choice in ten pieces, evenly over its time."""
    start, response = time.monotonic(), web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for piece in range(1, 11):
        await asyncio.sleep(start + seconds * piece / 10 - time.monotonic())
        await response.write(events_of(tuple(texts), piece, json.dumps(usage) if piece == 10 else None))
    return response


@cache
def events_of(texts, piece, usage):
    """Return the events that carry one of the ten pieces of each text.

    They are cached, as this server shares its machine with the client that is being measured.
    """
    deltas = ({"content": text[len(text) * (piece - 1) // 10 : len(text) * piece // 10]} for text in texts)
    finish = "stop" if usage else None
    choices = ({"index": place, "delta": each, "finish_reason": finish} for place, each in enumerate(deltas))
    events = [json.dumps({"choices": [each]}) for each in choices]
    if usage:
        events += [f'{{"choices": [], "usage": {usage}}}', "[DONE]"]
    return "".join(f"data: {event}\n\n" for event in events).encode()


async def used(request):
    starts, ends = zip(*spans, strict=True)
    spans.clear()
    return web.json_response((sum(ends) - sum(starts)) / SLOTS / (max(ends) - min(starts)))


async def serve():
    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", complete), web.get("/v1/used", used)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    _, port = runner.addresses[0]
    print(port, flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(serve())
