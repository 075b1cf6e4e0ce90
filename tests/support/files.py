"""Writing inputs, running the command, and reading a stage's rows."""

import json
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq

ROOT = Path(__file__).parents[2]
HARDSET = [sys.executable, "-m", "hardset"]


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def sums(count, start=0):
    """Return problems for the scripted server's model. The pass rate of number `a` is (a mod 5) / 4."""
    return [
        {
            "question": f"What is {a} + 100?",
            "answer": str(a + 100),
            "solution": f"Start from {a}.\nNow add a hundred to it.\nThat makes {a + 100}, so the answer is {a + 100}.",
        }
        for a in range(start + 1, start + count + 1)
    ]


def kept(folder, part="data"):
    return [row for path in sorted((folder / part).glob("*.parquet")) for row in pq.read_table(path).to_pylist()]


def rejected(folder):
    return kept(folder, "rejected")


def hardset(*arguments, **options):
    return subprocess.run([*HARDSET, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)
