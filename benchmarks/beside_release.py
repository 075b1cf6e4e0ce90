"""Grading, curating and scheduling, timed beside a release. It exits with 1 if any is over a tenth slower.

    git worktree add ../release 18a91c1
    python benchmarks/beside_release.py DATA ../release [ROUNDS]

DATA is as for the other benchmarks. Each workload is that of the benchmark named for it, run from each checkout in a
fresh process on one core. The two take turns, and the figure is the median of the rounds' ratios.
"""

import compileall
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parents[1]
MOST_SLOWER = 1.1


def math_grading(data, scratch):
    import math_grading

    runs = [math_grading.run("hardset", data, math_grading.RESPONSES)["seconds"] for _ in range(5)]
    return {"math grading": median(runs)}


def code_judging(data, scratch):
    import code_judge

    pairs = code_judge.solutions(data / "code" / "apps_competition.arrow")[::12]
    start = time.perf_counter()
    for problem, program in pairs:
        code_judge.GRADER.grade(program, problem)
    return {"code judging": time.perf_counter() - start}


def curating(data, scratch):
    import curating

    command = (sys.executable, "-m", "hardset", "curate", scratch.parent / "in.jsonl", "--out", scratch / "out")
    seconds, megabytes = curating.timed(*command)
    return {"curating": seconds, "curating, peak memory": megabytes}


def scheduling(data, scratch):
    import scheduling

    found = {}
    for name, total, is_fixed in (("fixed", 100_000, True), ("stopping early", 200_000, False)):
        (folder := scratch / name).mkdir()
        rows = ({"question": f"Problem {number} asks for seven.", "answer": "7"} for number in range(total // 64))
        (folder / "problems.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        for label in (f"scheduling, {name}", f"scheduling, {name}, from the store"):
            rate, _ = scheduling.measured(folder, 64, is_fixed)
            found[label] = 1 / rate
    return found


WORKLOADS = {each.__name__: each for each in (math_grading, code_judging, curating, scheduling)}


def cost_in(checkout, workload, data, folder):
    """Run a workload with that checkout's package and benchmarks."""
    search = os.pathsep.join(map(str, (checkout, checkout / "benchmarks")))
    with TemporaryDirectory(dir=folder) as scratch:
        command = [sys.executable, "-P", HERE / "benchmarks" / "beside_release.py", "--child", workload, data, scratch]
        return json.loads(subprocess.check_output(command, cwd=scratch, env=os.environ | {"PYTHONPATH": search}))


def main(data, release, rounds):
    import curating

    for checkout in (HERE, release):  # as installing does, or each run would be timed compiling its source
        compileall.compile_dir(checkout / "hardset", quiet=1)
    worst = 0
    with TemporaryDirectory() as folder:
        subprocess.run([sys.executable, curating.__file__, data, "write", "50000"], cwd=folder, check=True)
        for workload in WORKLOADS:
            ratios = {}
            for number in range(rounds):
                in_turn = (HERE, release) if number % 2 else (release, HERE)
                costs = {checkout: cost_in(checkout, workload, data, folder) for checkout in in_turn}
                for name, cost in costs[HERE].items():
                    ratios.setdefault(name, []).append(cost / costs[release][name])
            for name, found in ratios.items():
                print(
                    f"{name}: {median(found):.2f} of the release's ({min(found):.2f} to {max(found):.2f})", flush=True
                )
                worst = max(worst, median(found))
    return worst > MOST_SLOWER


if __name__ == "__main__":
    if sys.argv[1] == "--child":
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        print(json.dumps(WORKLOADS[sys.argv[2]](Path(sys.argv[3]), Path(sys.argv[4]))))
    else:
        sys.exit(
            main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), int(sys.argv[3]) if sys.argv[3:] else 5)
        )
