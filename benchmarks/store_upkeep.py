"""The temporary space and the memory that `hardset store` takes, to list and to prune a store of 2 GB.

    python benchmarks/store_upkeep.py WORK

Temporary space is the largest fall in the disk's free space while a command runs, so nothing else may write to it.
"""

import base64
import random
import shutil
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil

from hardset.rollout.request import Completion, Request
from hardset.rollout.store.writer import Store

REQUESTS, ROLLOUTS, BYTES = 8000, 32, 7500


def fill(folder):
    """Write the samples of two models in turn, so that pruning one frees pages all through the file."""
    rng = random.Random(0)
    with closing(Store(folder)) as store:
        for number in range(REQUESTS):
            model = f"model-{number % 2}"
            store.name(model, model)
            request = Request({"format": 1, "model": model}, [{"role": "user", "content": str(number)}])
            sample = Completion(base64.b64encode(rng.randbytes(BYTES)).decode(), "", "stop", 10, 3000)
            store.put_samples(request, "select", dict.fromkeys(range(ROLLOUTS), sample))
            if number % 100 == 99:
                store.commit()


def watch(folder, *arguments):
    size = sum(path.stat().st_size for path in folder.iterdir())
    free = least = shutil.disk_usage(folder).free
    started, memory = time.monotonic(), 0
    process = psutil.Popen([sys.executable, "-m", "hardset", "store", folder, *arguments], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        least, memory = min(least, shutil.disk_usage(folder).free), max(memory, process.memory_info().rss)
        time.sleep(0.01)
    assert process.returncode == 0
    after = sum(path.stat().st_size for path in folder.iterdir())
    sizes = f"{size / 1e6:,.0f} MB to {after / 1e6:,.0f} MB in {time.monotonic() - started:.0f} s"
    taken = f"{(free - least) / 1e6:.0f} MB of temporary space and {memory / 1e6:.0f} MB of memory"
    print(f"store {' '.join(arguments)}: {sizes}, with {taken}")


if __name__ == "__main__":
    store = Path(sys.argv[1]) / "store"
    fill(store)
    watch(store)
    watch(store, "--prune", "model-1")
    shutil.rmtree(store)
