"""The layouts of code problems: where their tests, starter code and reference programs are."""

import base64
import json
import pickletools
import re
import zlib
from typing import Any

from hardset.curate.read.columns import structured
from hardset.curate.read.names import QUESTION, Names
from hardset.errors import RowError, brief
from hardset.verify.code.tests import read_tests

PARTS = {"tests", "asserts", "entry_point", "public_tests", "public_test_cases"}
"""A layout with any of these is one of code problems."""
MAX_TEST_BYTES = 512 << 20
_DEFINED = re.compile(r"^def (\w+)", re.MULTILINE)
_PYTHON_3, _CPP = 3, 2  # as CodeContests numbers its languages
_CONTESTS = ("public_tests", "private_tests", "generated_tests")


def recognise(names: Names) -> dict[str, str | None] | None:
    """From a code problem's parts to the input's columns, or None if the input has no tests."""
    named = names.first
    shared = {
        "question": named(*QUESTION, "description", "prompt"),
        "starter_code": named("starter_code"),
        "solution": named("solution", "solutions", "gold_standard_solution", "editorial"),
    }
    if "tests" in names.flagged:
        return shared | {"tests": names.flagged["tests"]}
    if named("entry_point") and named("test"):  # HumanEval
        parts = {"question": "prompt", "harness": "test", "entry_point": "entry_point", "body": "canonical_solution"}
        return {part: named(column) for part, column in parts.items()}
    if named("test_list"):  # MBPP
        columns = {"asserts": named("test_list"), "harness": named("test_setup_code", "test_imports")}
        return {"question": named("text", "prompt", "question"), "solution": named("code"), **columns}
    if named("public_tests"):  # CodeContests
        return shared | {part: named(part) for part in (*_CONTESTS, "time_limit", "memory_limit_bytes")}
    if named("public_test_cases"):  # LiveCodeBench
        return shared | {part: named(part) for part in ("public_test_cases", "private_test_cases", "metadata")}
    tests = named("tests", "input_output", "verification_info", "test_cases")
    return shared | {"tests": tests} if tests else None


def code_columns(values: dict[str, Any], question: str) -> dict[str, Any]:
    """The problem's question, solutions, starter code and tests. Raises RowError if the tests cannot be read."""
    starter = values.get("starter_code") or None
    if not isinstance(starter, str | None):
        raise RowError("unreadable", "the starter code should be text")
    try:
        programs = _programs(values.get("solution"))
        if "entry_point" in values:
            starter, entry = question + "\n", values["entry_point"]
            programs = [starter + str(values["body"])] if values.get("body") else []
            cases = [{"input": f"check({entry})"}]
            tests: Any = {"kind": "assert", "entry_point": entry, "harness": values["harness"] or None, "cases": cases}
        elif "asserts" in values:
            question, tests = _asserts(values, question, "".join(programs[:1]))
        elif "public_tests" in values:
            tests = _contest_tests(values)
        elif "public_test_cases" in values:
            tests = _live_tests(values)
        else:
            tests = values["tests"] or {"kind": "stdio"}
    except (ValueError, TypeError, KeyError, AttributeError, zlib.error) as error:
        raise RowError("unreadable", f"the tests or solutions are in no known form ({brief(error, 99)})") from None
    suite = read_tests(tests, question + (starter or "")).model_dump()
    solutions = {"solution": next(iter(programs), None), "other_solutions": tuple(programs[1:])}
    return {"question": question, "starter_code": starter, "tests": suite, **solutions}


def _programs(solutions: Any) -> list[str]:
    """APPS keeps a JSON list in a string, and CodeContests a list of programs beside a list of their languages."""
    solutions = structured(solutions)
    if isinstance(solutions, dict):
        solutions = [dict(zip(solutions, each, strict=True)) for each in zip(*solutions.values(), strict=True)]
    if not isinstance(solutions, list):
        solutions = [solutions]
    elif solutions and isinstance(solutions[0], dict):
        solutions = [
            each["solution"] for wanted in (_PYTHON_3, _CPP) for each in solutions if each["language"] == wanted
        ]
    return [text for program in solutions if program and (text := program.replace("\r\n", "\n").strip())]


def _asserts(values: dict[str, Any], question: str, solution: str) -> tuple[str, dict[str, Any]]:
    listed, harness = read_tests(values["asserts"] or []), values.get("harness") or None
    first = listed.cases[0].input if listed.cases else ""
    # The statement does not name the function, so the first test is shown, as the dataset's authors do.
    question += f"\n\nIt should pass this test:\n{first}" if first and question else ""
    entry = next((name for name in _DEFINED.findall(solution) if re.search(rf"assert \W*{name}\s*\(", first)), None)
    harness = "\n".join(harness) if isinstance(harness, list) else harness
    return question, listed.model_dump() | {"entry_point": entry, "harness": harness}


def _contest_tests(values: dict[str, Any]) -> dict[str, Any]:
    groups = [structured(values[part]) for part in _CONTESTS if values.get(part)]
    pairs = [pair for group in groups for pair in _pairs(group)]
    limit = structured(values.get("time_limit")) or 0
    seconds = limit["seconds"] + limit.get("nanos", 0) / 1e9 if isinstance(limit, dict) else float(limit)
    memory = int(values.get("memory_limit_bytes") or 0)
    return {
        "inputs": [given for given, _ in pairs],
        "outputs": [expected for _, expected in pairs],
        "time_limit": seconds or None,  # 0 stands for no stated limit
        "memory_limit": max(memory, 32 << 20) if memory else None,
    }


def _pairs(group: Any) -> list[tuple[str, str]]:
    if isinstance(group, dict):
        return list(zip(group["input"], group["output"], strict=True))
    return [(case["input"], case["output"]) for case in group]


def _live_tests(values: dict[str, Any]) -> dict[str, Any]:
    cases = [case for part in ("public_test_cases", "private_test_cases") for case in _unpacked(values.get(part))]
    return {"test_cases": cases, "fn_name": (structured(values.get("metadata")) or {}).get("func_name")}


def _unpacked(cases: Any) -> list[dict[str, Any]]:
    """Private tests may be base64 of zlib of a pickle of JSON text. The text is read out; nothing is unpickled."""
    cases = structured(cases) or []
    if not isinstance(cases, str):
        return list(cases)
    inflater = zlib.decompressobj()
    packed = inflater.decompress(base64.b64decode(cases), MAX_TEST_BYTES)
    if inflater.unconsumed_tail:
        raise RowError("too_long", f"the private tests unpack to more than {MAX_TEST_BYTES:,} bytes")
    framing = ("PROTO", "FRAME", "MEMOIZE", "PUT", "BINPUT", "STOP")
    steps = [(step.name, value) for step, value, _ in pickletools.genops(packed) if step.name not in framing]
    if len(steps) != 1 or "UNICODE" not in steps[0][0]:
        raise ValueError("the private tests are a pickle of something other than text")
    return list(json.loads(str(steps[0][1])))
