"""Time and peak memory of a million imported rollouts, on their way to a curriculum and a verl export.

    python benchmarks/ingesting.py DATA [ROLLOUTS]

DATA holds grading/math_responses.jsonl. Its questions and whole responses are repeated, with a number each, as the
files of a verl dump with 8 rollouts of each problem. The baseline only parses the same lines as JSON.
"""

import json
import sys
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from curating import timed

GROUP, PROBLEMS_IN_A_STEP = 8, 1024


def write_dump(data, folder, rollouts):
    by_question = defaultdict(list)
    for row in map(json.loads, (data / "grading" / "math_responses.jsonl").open()):
        by_question[row["question"]].append(row)
    groups = list(by_question.values())
    folder.mkdir()
    for number in range(rollouts // GROUP):
        step = 1 + number // PROBLEMS_IN_A_STEP
        with (folder / f"{step}.jsonl").open("a") as file:
            for row in groups[number % len(groups)][:GROUP]:
                prompt = (
                    f"system\nYou are a helpful assistant.\nuser\nExercise {number}. {row['question']}\nassistant\n"
                )
                reply = f"Exercise {number}. {row['response']}"
                line = {"input": prompt, "output": reply, "gts": row["answer"], "score": float(row["label"])}
                file.write(json.dumps(line | {"step": step}) + "\n")


def main(data, rollouts):
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_dump(data, folder / "dump", rollouts)
        start = time.perf_counter()
        lines = sum(bool(json.loads(line)) for path in (folder / "dump").iterdir() for line in path.open())
        baseline = time.perf_counter() - start
        size = sum(path.stat().st_size for path in (folder / "dump").iterdir())
        print(f"{lines:,} rollouts, {size / 1e6:,.0f} MB; parsing them takes {baseline:.1f} s")
        steps = [
            ("ingest", "dump", "--model", "theirs"),
            ("curriculum", "ingest"),
            ("export", "curriculum", "--format", "verl"),
        ]
        for stage, input, *flags in steps:
            seconds, megabytes = timed(
                sys.executable, "-m", "hardset", stage, folder / input, "--out", folder / stage, *flags
            )
            kept = json.loads((folder / stage / "manifest.json").read_text())["counts"]["kept"]
            print(
                f"{stage}: {kept:,} rows, {seconds:.0f} s ({seconds / baseline:.1f}x), {megabytes:.0f} MB", flush=True
            )
        stored = sum(path.stat().st_size for path in (folder / "hardset-store").iterdir())
        print(f"the store takes {stored / 1e6:,.0f} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1_000_000)
