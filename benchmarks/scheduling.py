"""What hardset itself costs for each rollout: `measure` against an engine that replies at once.

    python benchmarks/scheduling.py [ROLLOUTS_PER_PROBLEM]

Each run is a process of its own, timed without its imports. Replies are some 600 characters, and all differ. The
baseline is the least that any tool must do: make the same replies, grade them, and write them as JSON lines.
"""

import asyncio
import json
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import hardset.difficulty.measure
import hardset.pipeline.runner  # noqa: F401
from hardset import pipeline
from hardset.rollout.engines.pool import Engines
from hardset.rollout.request import Completion
from hardset.verify import grade

WORKING = "".join(
    f"Step {n}: we carry {{seed}} over, and check that it agrees with the line above.\n" for n in range(7)
)


class Instant:
    max_samples = 8

    async def generate(self, messages, sampling, seed, n):
        number = int(messages[-1]["content"].split()[1])
        answers = ((own, 7 if own * 7919 % 100 < number % 100 else own % 5) for own in range(seed, seed + n))
        texts = (WORKING.format(seed=own) + f"So it is \\boxed{{{answer}}}." for own, answer in answers)
        return [Completion(text, "", "stop", 20, 150) for text in texts]

    async def release(self):
        pass


def measured(folder, rollouts, fixed):
    """Measure the folder's problems, and return the rollouts a second and the peak of memory in MB."""
    model = {"model": "instant", "base_url": "http://127.0.0.1/v1", "rollouts": rollouts, "fixed": fixed}
    start = time.perf_counter()
    with patch.object(Engines, "open", lambda *_: Instant()):
        used = pipeline.measure(folder / "problems.jsonl", folder / "out", **model).stats["rollouts"]["used"]
    return used / (time.perf_counter() - start), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


async def bare(folder, count):
    """Return the baseline's rollouts a second."""
    start = time.perf_counter()
    with (folder / "bare.jsonl").open("w") as file:
        for number in range(count // 8):
            for sample in await Instant().generate([{"content": f"Problem {number}"}], None, number * 8, 8):
                print(json.dumps([sample.text, grade(sample.text, "7").verdict]), file=file)
    return count / (time.perf_counter() - start)


def trial(total, rollouts, fixed):
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rows = ({"question": f"Problem {number} asks for seven.", "answer": "7"} for number in range(total // rollouts))
        (folder / "problems.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
            first, memory = fresh.submit(measured, folder, rollouts, fixed).result()
            again, _ = fresh.submit(measured, folder, rollouts, fixed).result()
        baseline = asyncio.run(bare(folder, 40_000))
    print(
        f"{total:,} rollouts{'' if fixed else ' at most, adaptive'}: {first:,.0f} a second, {first / baseline:.2f} of "
        f"the baseline's; {memory:.0f} MB; from the store {again / first:.1f} times as fast",
        flush=True,
    )


if __name__ == "__main__":
    each = int(sys.argv[1]) if sys.argv[1:] else 64
    for size, is_fixed in ((100_000, True), (1_000_000, True), (200_000, False)):
        trial(size, each, is_fixed)
