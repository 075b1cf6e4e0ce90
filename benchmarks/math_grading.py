"""Accuracy and speed of the math grader, beside math-verify.

    python benchmarks/math_grading.py DATA

DATA holds grading/{hardverify,gsm8k_responses,math_responses}.jsonl, with `question`, `answer`, `response` and `label`.
Each grader runs in a fresh process on one core, so its caches are cold. Imports are timed for neither; starting a
worker, if hardset needs one, is.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

RESPONSES = ("gsm8k_responses", "math_responses")
REPEATS = 3


def hardset():
    import hardset.tasks.grader  # noqa: F401
    from hardset.verify import grade

    return lambda row: bool(grade(row["response"], row["answer"], question=row["question"]))


def math_verify():
    from math_verify import parse, verify

    return lambda row: verify(parse(f"${row['answer'].strip('$')}$"), parse(row["response"]))


def child(name, paths):
    """Grade the files with the grader of that name, and print the time and each row's label and verdict as JSON."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    is_right = globals()[name]()
    files = {path: [json.loads(line) for line in Path(path).read_text().splitlines()] for path in paths}
    start = time.perf_counter()
    verdicts = {path: [(row["label"], is_right(row)) for row in rows] for path, rows in files.items()}
    print(json.dumps({"seconds": time.perf_counter() - start, "verdicts": list(verdicts.values())}))


def run(name, data, files):
    """Run `child` in a fresh process, and return what it printed."""
    paths = [str(data / "grading" / f"{file}.jsonl") for file in files]
    return json.loads(
        subprocess.run([sys.executable, __file__, name, *paths], stdout=subprocess.PIPE, check=True).stdout
    )


def main(data):
    rates = {}
    for name in ("hardset", "math_verify"):
        runs = [run(name, data, RESPONSES) for _ in range(REPEATS)]
        verdicts = [*runs[0]["verdicts"], *run(name, data, ["hardverify"])["verdicts"]]
        rates[name] = sum(map(len, runs[0]["verdicts"])) / median(each["seconds"] for each in runs)
        print(f"{name}: {rates[name]:,.0f} responses/s")
        for file, pairs in zip((*RESPONSES, "hardverify"), verdicts, strict=True):
            right = [is_accepted for label, is_accepted in pairs if label is True]
            wrong = [is_accepted for label, is_accepted in pairs if label is False]
            agreed = sum(right) + len(wrong) - sum(wrong)
            print(
                f"  {file}: agrees on {agreed} of {len(pairs)}; accepts {sum(right)} of {len(right)} labelled right "
                f"and {sum(wrong)} of {len(wrong)} labelled wrong"
            )
    print(f"speed ratio: {rates['hardset'] / rates['math_verify']:.1f}")


if __name__ == "__main__":
    if len(sys.argv) > 2:
        child(sys.argv[1], sys.argv[2:])
    else:
        main(Path(sys.argv[1]))
