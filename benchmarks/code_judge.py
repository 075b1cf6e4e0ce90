"""The code judge on public reference solutions and samples, and its speed beside a fresh interpreter for each test.

    python benchmarks/code_judge.py DATA references|samples|speed

DATA holds code/{HumanEval.jsonl.gz,mbpp.jsonl,humaneval_samples.jsonl,apps_competition.arrow,apps_introductory.arrow}.
"""

import gzip
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa

from hardset.curate.layouts import Layout
from hardset.curate.settings import Reading
from hardset.verify.grader import BuiltInGrader
from hardset.verify.sandbox.isolation import Isolation, restrict_server
from hardset.verify.settings import Grading
from hardset.verify.spares import MAX_WORKERS

GRADER = BuiltInGrader(Grading())


def read(path):
    """The file's problems, through the layouts that the stages use."""
    if path.suffix == ".arrow":
        records = pa.ipc.open_stream(path).read_all().to_pylist()
    else:
        with (gzip.open if path.suffix == ".gz" else open)(path) as file:
            records = [json.loads(line) for line in file]
    layout = Layout.recognise(path.name, records[0], Reading(), need_question=True)
    return [layout.problem(record, path.name, record) for record in records]


def solutions(path):
    """(problem, program) for every reference solution."""
    problems = read(path)
    if path.suffix != ".arrow":
        return [(problem, problem.solution) for problem in problems]
    return [(problem, program) for problem in problems for program in json.loads(problem.extra["solutions"])]


def judged(pairs, grader=GRADER):
    with ThreadPoolExecutor(MAX_WORKERS) as threads:
        return list(threads.map(lambda pair: grader.grade(pair[1], pair[0]), pairs))


def references(code):
    for name in ("HumanEval.jsonl.gz", "mbpp.jsonl", "apps_introductory.arrow", "apps_competition.arrow"):
        pairs = solutions(code / name)
        grades = judged(pairs)
        print(f"{name}: {sum(map(bool, grades))} of {len(pairs)} pass")
        totals = Counter(problem.id for problem, _ in pairs)
        failures = {}
        for (problem, _), grade in zip(pairs, grades, strict=True):
            if not grade:
                failures.setdefault((problem.id, grade.verdict), []).append((problem, grade))
        for (own, verdict), found in failures.items():
            problem, grade = found[0]
            number = problem.extra.get("task_id") or problem.extra["problem_id"]
            print(f"  {number}: {len(found)} of {totals[own]} {verdict}, such as {grade.detail}")


def samples(code):
    """The samples continue a prompt without its examples, so each is judged with that prompt as starter code."""
    problems = read(code / "HumanEval.jsonl.gz")
    rows = [json.loads(line) for line in (code / "humaneval_samples.jsonl").read_text().splitlines()]
    pairs = [
        (problem, row["prompt"] + sample)
        for problem, row in zip(problems, rows, strict=True)
        for sample in row["samples"]
    ]
    assert all(f"def {p.tests['entry_point']}" in row["prompt"] for p, row in zip(problems, rows, strict=True))
    grader = BuiltInGrader(Grading(time_limit=3))  # HumanEval's own limit
    grades = judged(pairs, grader)
    grader.close()
    print(f"pass@1: {sum(map(bool, grades)) / len(grades):.2%} of {len(grades):,} samples")
    print(dict(Counter(grade.verdict for grade in grades).most_common()))


def fresh_interpreters(jobs):
    """Seconds to start Python for each test. This process is locked in once, so the tests pay nothing for isolation."""
    scratch = tempfile.mkdtemp()
    isolation = Isolation(scratch, compiler=sys.executable)
    isolation._allow([f"{sys.prefix}/pyvenv.cfg"], 1 << 2)
    os.chdir(scratch)
    restrict_server()
    isolation.enter()
    program, start = Path(scratch, "solution.py"), time.perf_counter()
    for source, cases in jobs:
        program.write_text(source)
        for case in cases:
            subprocess.run([sys.executable, program], input=case["input"].encode(), capture_output=True)
    return time.perf_counter() - start, scratch


def speed(code, every=1):
    """Both on one core, one test at a time, over the solutions that pass."""
    pairs = solutions(code / "apps_competition.arrow")[:: int(every)]
    pairs = [pair for pair, grade in zip(pairs, judged(pairs), strict=True) if grade]
    tests = sum(len(problem.tests["cases"]) for problem, _ in pairs)
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    grader, start = BuiltInGrader(Grading()), time.perf_counter()
    assert all(grader.grade(program, problem) for problem, program in pairs)
    ours = time.perf_counter() - start
    grader.close()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        theirs, scratch = pool.submit(fresh_interpreters, [(s, p.tests["cases"]) for p, s in pairs]).result()
    subprocess.run(["rm", "-r", scratch], check=True)
    print(f"{len(pairs)} solutions, {tests:,} tests")
    print(f"hardset: {tests / ours:.0f} tests/s; a fresh interpreter: {tests / theirs:.0f}; ratio {theirs / ours:.1f}")


if __name__ == "__main__":
    {"references": references, "samples": samples, "speed": speed}[sys.argv[2]](
        Path(sys.argv[1], "code"), *sys.argv[3:]
    )
    GRADER.close()
