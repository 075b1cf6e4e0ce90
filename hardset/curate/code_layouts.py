"""The layouts of code problems: where their tests, starter code and reference program are."""

import json
import re
from collections.abc import Callable
from typing import Any

from hardset.errors import RowError
from hardset.verify.code.tests import read_tests

_DEFINED = re.compile(r"^def (\w+)", re.MULTILINE)


def recognise(named: Callable[..., str | None]) -> dict[str, str | None] | None:
    """From a code problem's parts to the input's columns, or None if the input has no tests."""
    if named("entry_point") and named("test"):  # HumanEval
        parts = {"question": "prompt", "harness": "test", "entry_point": "entry_point", "body": "canonical_solution"}
        return {part: named(column) for part, column in parts.items()}
    if named("test_list"):  # MBPP
        columns = {"asserts": named("test_list"), "harness": named("test_setup_code", "test_imports")}
        return {"question": named("text", "prompt", "question"), "solution": named("code"), **columns}
    if tests := named("tests", "input_output", "verification_info"):
        return {
            "question": named("question", "problem", "problem_statement", "description", "prompt"),
            "tests": tests,
            "starter_code": named("starter_code"),
            "solution": named("solution", "solutions", "editorial"),
        }
    return None


def code_columns(values: dict[str, Any], question: str, solution: str) -> dict[str, Any]:
    """The problem's question, solution, starter code and tests. Raises RowError if the tests cannot be read."""
    starter = values.get("starter_code") or None
    if not isinstance(starter, str | None):
        raise RowError("unreadable", "the starter code should be text")
    harness = values.get("harness") or None
    if "entry_point" in values:
        starter, entry = question + "\n", values["entry_point"]
        solution = starter + str(values["body"]) if values.get("body") else ""
        tests: Any = {
            "kind": "assert",
            "entry_point": entry,
            "harness": harness,
            "cases": [{"input": f"check({entry})"}],
        }
    elif "asserts" in values:
        listed = read_tests(values["asserts"] or [])
        first = listed.cases[0].input if listed.cases else ""
        # The statement does not name the function, so the first test is shown, as the dataset's authors do.
        question += f"\n\nIt should pass this test:\n{first}" if first and question else ""
        entry = next((name for name in _DEFINED.findall(solution) if re.search(rf"assert \W*{name}\s*\(", first)), None)
        tests = listed.model_dump() | {
            "entry_point": entry,
            "harness": "\n".join(harness) if isinstance(harness, list) else harness,
        }
    else:
        tests = values["tests"] or {"kind": "stdio"}
        solution = _first_of(solution)
    suite = read_tests(tests, question + (starter or "")).model_dump()
    return {"question": question, "solution": solution or None, "starter_code": starter, "tests": suite}


def _first_of(solutions: str) -> str:
    """APPS keeps its solutions as a JSON list in a string."""
    if not solutions.startswith(('["', "[]")):
        return solutions
    try:
        return str(next(iter(json.loads(solutions)), ""))
    except ValueError:
        return solutions
