"""The code judge on public reference solutions and samples, and its speed beside a fresh interpreter for each test.

    python benchmarks/code_judge.py DATA references|samples|speed [EVERY_NTH_SOLUTION]

DATA holds code/{HumanEval.jsonl.gz,mbpp.jsonl,humaneval_samples.jsonl,apps_competition.arrow,apps_introductory.arrow}.
"""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from difflib import SequenceMatcher
from pathlib import Path

from hardset.curate.settings import Reading
from hardset.curate.source import Source
from hardset.tasks.grader import BuiltInGrader
from hardset.verify.idle_workers import MAX_WORKERS
from hardset.verify.sandbox.isolation import Isolation, restrict_server
from hardset.verify.settings import Grading

GRADER = BuiltInGrader(Grading())


def read(path):
    return list(Source(str(path), Reading()).problems())


def solutions(path):
    """Return a pair of problem and program for every reference solution."""
    return [(problem, program) for problem in read(path) for program in (problem.solution, *problem.other_solutions)]


def judged(pairs, grader=GRADER):
    def grade(pair):
        problem, program = pair
        return grader.grade(program, problem)

    with ThreadPoolExecutor(MAX_WORKERS) as threads:
        return list(threads.map(grade, pairs))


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
    """Judge a model's samples for HumanEval, and print their pass@1.

    The samples continue a prompt without its examples, so each is judged with that prompt as starter code.
    """
    problems = read(code / "HumanEval.jsonl.gz")
    rows = [json.loads(line) for line in (code / "humaneval_samples.jsonl").read_text().splitlines()]
    pairs = []
    for row in rows:  # they are in another order, and a few problems share a function's name
        named = [each for each in problems if f"def {each.tests['entry_point']}(" in row["prompt"]]
        words = row["prompt"].split()
        problem = max(named, key=lambda each: SequenceMatcher(None, each.question.split(), words).ratio())
        pairs += [(problem, row["prompt"] + sample) for sample in row["samples"]]
    assert len({problem.id for problem, _ in pairs}) == len(problems)
    grader = BuiltInGrader(Grading(time_limit=3))  # HumanEval's own limit
    grades = judged(pairs, grader)
    grader.close()
    print(f"pass@1: {sum(map(bool, grades)) / len(grades):.2%} of {len(grades):,} samples")
    print(dict(Counter(grade.verdict for grade in grades).most_common()))


def lock_in(scratch):
    """Isolate the baseline's process. That is done once, so its tests pay nothing for isolation."""
    isolation = Isolation(scratch, compiler=sys.executable)
    isolation._allow([f"{sys.prefix}/pyvenv.cfg"], 1 << 2)
    os.chdir(scratch)
    restrict_server()
    isolation.enter()


def fresh_interpreters(source, cases):
    """Return the seconds that it takes to run the program in a fresh interpreter for each case."""
    start = time.perf_counter()
    Path("solution.py").write_text(source)
    for case in cases:
        subprocess.run([sys.executable, "solution.py"], input=case["input"].encode(), capture_output=True)
    return time.perf_counter() - start


def speed(code, every=1):
    """Time the judge and fresh interpreters on one core, over the solutions that pass.

    They take turns, so that a change of load falls on both.
    """
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    ours = theirs = programs = tests = 0
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1, spawn, lock_in, [scratch]) as pool:
        for problem, program in solutions(code / "apps_competition.arrow")[:: int(every)]:
            start = time.perf_counter()
            if GRADER.grade(program, problem):
                ours += time.perf_counter() - start
                theirs += pool.submit(fresh_interpreters, program, problem.tests["cases"]).result()
                programs, tests = programs + 1, tests + len(problem.tests["cases"])
    print(f"{programs} solutions, {tests:,} tests")
    print(f"hardset: {tests / ours:.0f} tests/s; a fresh interpreter: {tests / theirs:.0f}; ratio {theirs / ours:.1f}")


if __name__ == "__main__":
    data, task, *arguments = sys.argv[1:]
    tasks = {"references": references, "samples": samples, "speed": speed}
    tasks[task](Path(data, "code"), *arguments)
    GRADER.close()
