"""How many problems get a certified rewrite, and how fast, beside copying the same rows with `hardset export`.

    python benchmarks/certified.py DATA

DATA holds math/{gsm8k_train.jsonl,math_train.verl.parquet}. Times are of the whole command, start-up included.
"""

import json
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pyarrow.parquet as pq


class Run(NamedTuple):
    seconds: float
    manifest: dict
    letters: Counter
    """The number of sub-problems whose unknown each letter names."""


def timed(stage, path, *flags):
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        command = [sys.executable, "-m", "hardset", stage, path, "--out", f"{folder}/out", *flags]
        subprocess.run(command, check=True, capture_output=True)
        seconds = time.perf_counter() - start
        subproblems = pq.read_table(Path(folder, "out", "data"), columns=["subproblem"])["subproblem"].drop_null()
        letters = Counter(each["variable"] for each in subproblems.to_pylist())
        return Run(seconds, json.loads(Path(folder, "out", "manifest.json").read_text()), letters)


def main(data):
    for name in ("gsm8k_train.jsonl", "math_train.verl.parquet"):
        seconds, manifest, letters = timed("augment", data / "math" / name, "--aspects", "certified")
        baseline = timed("export", data / "math" / name).seconds
        rows, made = manifest["counts"]["input"], manifest["stats"]["rewrites"]["certified"]["kept"]
        print(
            f"{name}: {made:,} of {rows:,} ({made / rows:.1%}), {rows / seconds:.0f} problems a second, "
            f"{seconds / baseline:.1f} times as long as export; "
            f"the commonest of {len(letters)} letters names {max(letters.values()) / made:.1%} of the unknowns"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
