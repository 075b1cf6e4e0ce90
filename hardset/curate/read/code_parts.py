"""Reading the parts of a code problem that a dataset keeps in a way of its own: its references and its tests."""

import base64
import json
import pickletools
import re
import zlib
from typing import Any

from hardset.curate.read.columns import structured
from hardset.errors import RowError
from hardset.verify.code.tests import read_tests

MAX_TEST_BYTES = 512 << 20
CONTEST_GROUPS = ("public_tests", "private_tests", "generated_tests")
_DEFINED = re.compile(r"^def (\w+)", re.MULTILINE)
_PYTHON_3, _CPP = 3, 2  # as CodeContests numbers its languages

BEFORE_A_TEST = "\n\nIt should pass this test:\n"
"""The text that joins a statement to the assert that shows the function's name."""


def programs(solutions: Any) -> list[str]:
    """Return the reference programs as a list of texts.

    APPS keeps a JSON list in a string, and CodeContests a list of programs beside a list of their languages.
    """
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


def listed_asserts(values: dict[str, Any], question: str, solution: str) -> tuple[str, dict[str, Any]]:
    """Return the question and the tests of a problem that has a list of asserts, as MBPP's do."""
    listed, harness = read_tests(values["asserts"] or []), values.get("harness") or None
    first = listed.cases[0].input if listed.cases else ""
    # The statement does not name the function, so the first test is shown, as the dataset's authors do.
    if first and question:
        question += BEFORE_A_TEST + first
    entry = next((name for name in _DEFINED.findall(solution) if re.search(rf"assert \W*{name}\s*\(", first)), None)
    harness = "\n".join(harness) if isinstance(harness, list) else harness
    return question, listed.model_dump() | {"entry_point": entry, "harness": harness}


def contest_tests(values: dict[str, Any]) -> dict[str, Any]:
    """Return the tests and limits of a problem in CodeContests' layout."""
    groups = [structured(values[part]) for part in CONTEST_GROUPS if values.get(part)]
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


def live_tests(values: dict[str, Any]) -> dict[str, Any]:
    """Return the public and private tests of a problem in LiveCodeBench's layout."""
    cases = [case for part in ("public_test_cases", "private_test_cases") for case in _unpacked(values.get(part))]
    return {"test_cases": cases, "fn_name": (structured(values.get("metadata")) or {}).get("func_name")}


def _unpacked(cases: Any) -> list[dict[str, Any]]:
    """Return the test cases in a cell of LiveCodeBench.

    Private tests may be base64 of zlib of a pickle of JSON text. The text is read out; nothing is unpickled.
    """
    cases = structured(cases) or []
    if not isinstance(cases, str):
        return list(cases)
    inflater = zlib.decompressobj()
    packed = inflater.decompress(base64.b64decode(cases), MAX_TEST_BYTES)
    if inflater.unconsumed_tail:
        raise RowError("too_long", f"the private tests unpack to more than {MAX_TEST_BYTES:,} bytes")
    framing = ("PROTO", "FRAME", "MEMOIZE", "PUT", "BINPUT", "STOP")
    steps = [(step.name, value) for step, value, _ in pickletools.genops(packed) if step.name not in framing]
    if len(steps) == 1:
        ((opcode, text),) = steps
        if "UNICODE" in opcode:
            return list(json.loads(str(text)))
    raise ValueError("the private tests are a pickle of something other than text")
