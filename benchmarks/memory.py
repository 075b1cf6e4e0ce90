"""Peak memory of a stage on ten times the text, as a ratio to the smaller run: python benchmarks/memory.py"""

import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

SOLUTION_BYTES = 4000


def peak_megabytes(*arguments):
    process = subprocess.Popen([sys.executable, "-m", "hardset", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss / 1024


def main():
    rng, peaks = random.Random(0), {}
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for rows in (20_000, 200_000):
            with Path("in.jsonl").open("w") as file:
                for number in range(rows):
                    solution = rng.randbytes(SOLUTION_BYTES // 2).hex()
                    print(json.dumps({"question": f"Say {number}.", "answer": number, "solution": solution}), file=file)
            peaks["curate", rows] = peak_megabytes("curate", "in.jsonl", "--out", "curate")
            peaks["export", rows] = peak_megabytes("export", "curate", "--out", "export")
    for stage in ("curate", "export"):
        small, large = peaks[stage, 20_000], peaks[stage, 200_000]
        print(f"{stage}: {small:.0f} MB for 80 MB of text, {large:.0f} MB for 800 MB; ratio {large / small:.2f}")


if __name__ == "__main__":
    main()
