"""Rollouts a second on one Ray node and on two, with a model that only waits: `python -m benchmarks.cluster`.

Each replica decodes 16 requests at a time, and takes half a second over them. Both nodes are on this machine.
"""

import os
import time
from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from hardset import pipeline
from hardset.rollout.engines import pool
from hardset.rollout.engines.replicas import Replicas
from tests.support.cluster import ENVIRONMENT, cluster
from tests.support.files import sums, write_jsonl


class Waiting:
    """This stands in for a model. Each step waits for half a second, and then finishes up to 16 requests."""

    context = None

    def __init__(self, settings):
        self.jobs = deque()

    @property
    def busy(self):
        return bool(self.jobs)

    def encode(self, messages, sampling):
        return [0], {}

    def add(self, job):
        self.jobs.append(job)

    def step(self):
        time.sleep(0.5)
        for job in [self.jobs.popleft() for _ in range(min(len(self.jobs), 16))]:
            for index in range(job.n):
                job.finish(index, r"\boxed{101}", False, 1)

    def close(self):
        pass


def rate(folder, address, name):
    """Return the rollouts a second, counted from the first reply.

    Starting a replica is left out, as it takes the same time however long a run is.
    """
    times, generate = [], Replicas.generate

    async def timed(*arguments):
        samples = await generate(*arguments)
        times.append(time.monotonic())
        return samples

    settings = {
        "model": str(folder),
        "ray_address": address,
        "rollouts": 8,
        "fixed": True,
        "store": folder / f"{name}-store",
    }
    with patch.object(pool, "_load", Waiting), patch.object(Replicas, "generate", timed):
        bought = pipeline.measure(folder / "in.jsonl", folder / name, **settings).tokens.bought.samples
    return bought / (times[-1] - times[0] + 0.5)


if __name__ == "__main__":
    os.environ |= ENVIRONMENT  # Ray reads it on import, and would otherwise leave loopback
    import ray

    with TemporaryDirectory() as scratch, cluster() as (head, change):
        root = Path(scratch)
        (root / "config.json").write_text("{}")
        write_jsonl(root / "in.jsonl", sums(960))
        one = rate(root, head, "one")
        change("add")
        two = rate(root, head, "two")
        ray.shutdown()
    print(f"one node: {one:.0f} rollouts a second; two: {two:.0f}, which is {two / one:.2f} times as many")
