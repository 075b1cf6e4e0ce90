"""A run that is killed 30 times while a third of its requests fail, beside a clean one: `python -m benchmarks.faults`.

Each stage gets five kills. In one that samples, a kill comes at a random request; otherwise at a random moment after
the stage has claimed its folder.
"""

import random
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.files import HARDSET, kept, rejected, sums, write_jsonl
from tests.support.server import DROP, Reply, Server, error

STAGES = ("curate", "augment", "measure", "curriculum", "prefix", "export")
FAULTS = (DROP, error(500, "internal error"), error(503, "overloaded"), error(429, "slow down"), Reply(200, "<html>"))
CONCURRENCY = 8
rng = random.Random(0)


def start(folder, name, server):
    command = [*HARDSET, "run", folder / "recipe.toml", "--out", folder / name, "--base-url", server.url]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def kill_in(stage, folder, server):
    """Start the run and kill it in this stage. Say whether it was still going."""
    mark, began = folder / "faulty" / stage / ".hardset" / "owner", time.time()
    process = start(folder, "faulty", server)
    while process.poll() is None and not (mark.exists() and mark.stat().st_mtime > began):
        time.sleep(0.002)
    longest_wait = 0.05 if stage in ("curate", "export") else 0.5
    sold = len(server.sold)
    due = time.monotonic() + rng.uniform(0, longest_wait)
    more = rng.randint(1, 60)
    while time.monotonic() < due and len(server.sold) < sold + more:
        time.sleep(0.002)
    process.kill()
    return process.wait() == -9


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        root, clean, faulty = Path(scratch), Server(), Server()
        write_jsonl(root / "in.jsonl", sums(40))
        policy = f'input = "in.jsonl"\n[policy]\nmodel = "toy"\nconcurrency = {CONCURRENCY}\n'
        (root / "recipe.toml").write_text(policy + "".join(f"[{stage}]\n" for stage in STAGES))
        faulty.script = lambda request: rng.choice(FAULTS) if rng.random() < 1 / 3 else None
        assert start(root, "clean", clean).wait() == 0
        kills = sum(kill_in(stage, root, faulty) for stage in STAGES for _ in range(5))
        assert start(root, "faulty", faulty).wait() == 0
        clean_rows, faulty_rows = [
            [(kept(root / run / each), rejected(root / run / each)) for each in STAGES] for run in ("clean", "faulty")
        ]
    print(f"{kills} kills; the rows are {'the same' if clean_rows == faulty_rows else 'DIFFERENT'}")
    print(f"samples bought: {len(faulty.sold):,}, against {len(clean.sold):,}; requests: {len(faulty.requests):,}")
