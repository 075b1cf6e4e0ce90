"""The layouts of code problems: where their tests, starter code and reference programs are.

Each function of `LAYOUTS` returns the input's column for each part of a problem, or None if the layout is not its own.
"""

import re
import zlib
from collections.abc import Callable
from typing import Any

from hardset.curate.read import code_parts
from hardset.curate.read.code_signatures import with_signatures
from hardset.curate.read.columns import structured
from hardset.curate.read.names import QUESTION, Names, value_at
from hardset.errors import RowError, brief
from hardset.verify.code import forms
from hardset.verify.code.tests import read_tests

Columns = dict[str, str | None]

PARTS = {"tests", "asserts", "entry_point", "public_tests", "public_test_cases"}
"""A layout with any of these is one of code problems."""
_STARTS_AS_CODE = re.compile(r"\s*(?:#|(?:import|from|class|def) \w)")


def leetcode_dataset(names: Names) -> Columns | None:
    """Recognise LeetCodeDataset: HumanEval's columns, but `prompt` is a preamble and the statement is elsewhere."""
    entry_point, prompt = names.first("entry_point"), names.first("prompt")
    tests = names.flagged.get("tests") or names.first("test", "test_code")
    if not (entry_point and tests and _holds(names, tests, _is_python)):
        return None
    if prompt and any(_defines(row.get(prompt), row.get(entry_point)) for row in names.sample):
        return None
    in_meta = [field for field in ("meta.question_content", "meta.question_title") if _holds(names, field, _is_prose)]
    question = names.flagged.get("question") or names.first("problem_description", *QUESTION, "description")
    question = question or next(iter(in_meta), None) or names.first("query")
    if not question:
        return None
    return {
        "question": question,
        "starter_code": names.first("starter_code") or _if_filled(names, "meta.lang_code"),
        "solution": names.first("completion", "solution", "solutions", "canonical_solution"),
        "tests": tests,
        "function": entry_point,
        "preamble": prompt if prompt and _holds(names, prompt, _is_code) else names.first("import_prefix"),
    }


def flagged_tests(names: Names) -> Columns | None:
    return _with_tests(names, names.flagged.get("tests"))


def humaneval(names: Names) -> Columns | None:
    if not (names.first("entry_point") and names.first("test")):
        return None
    parts = {"question": "prompt", "harness": "test", "entry_point": "entry_point", "body": "canonical_solution"}
    return {part: names.first(column) for part, column in parts.items()}


def mbpp(names: Names) -> Columns | None:
    if not names.first("test_list"):
        return None
    return {
        "question": names.first("text", "prompt", "question"),
        "solution": names.first("code"),
        "asserts": names.first("test_list"),
        "harness": names.first("test_setup_code", "test_imports"),
    }


def code_contests(names: Names) -> Columns | None:
    parts = (*code_parts.CONTEST_GROUPS, "time_limit", "memory_limit_bytes")
    return _statement(names) | {part: names.first(part) for part in parts} if names.first("public_tests") else None


def live_code_bench(names: Names) -> Columns | None:
    if not names.first("public_test_cases"):
        return None
    parts = ("public_test_cases", "private_test_cases", "metadata")
    return _statement(names) | {part: names.first(part) for part in parts}


def tests_column(names: Names) -> Columns | None:
    """Recognise tests in one column, as APPS, TACO, open-r1 and rllm have them.

    rllm's LiveCodeBench names the function apart.
    """
    columns = _with_tests(names, names.first("tests", "input_output", "verification_info", "test_cases"))
    if columns and any(_is_a_record_with(value_at(row, "metadata"), "func_name") for row in names.sample):
        columns["func_name"] = "metadata.func_name"
    return columns


def kodcode(names: Names) -> Columns | None:
    """Recognise KodCode, whose `test` is a file for pytest.

    Other sets use that name for a split, so its values are looked at.
    """
    columns = filter(None, map(names.first, ("test", "test_code", "unit_tests", "unit_test")))
    return _with_tests(names, next((column for column in columns if _holds(names, column, forms.may_be_one)), None))


LAYOUTS: dict[str, Callable[[Names], Columns | None]] = {
    layout.__name__: layout
    for layout in (
        leetcode_dataset,
        flagged_tests,
        humaneval,
        mbpp,
        code_contests,
        live_code_bench,
        tests_column,
        kodcode,
    )
}


def recognise(names: Names) -> Columns | None:
    """Return the columns by the first layout that fits, or None if the input has no tests."""
    return next(filter(None, (layout(names) for layout in LAYOUTS.values())), None)


def code_columns(values: dict[str, Any], question: str) -> dict[str, Any]:
    """Return the problem's question, solutions, starter code and tests. Raises RowError if the tests cannot be read."""
    starter = values.get("starter_code") or None
    if not isinstance(starter, str | None):
        raise RowError("unreadable", "the starter code should be text")
    try:
        programs = code_parts.programs(values.get("solution"))
        if "entry_point" in values:
            starter, entry = question + "\n", values["entry_point"]
            programs = [starter + str(values["body"])] if values.get("body") else []
            cases = [{"input": f"check({entry})"}]
            tests: Any = {"kind": "assert", "entry_point": entry, "harness": values["harness"] or None, "cases": cases}
        elif "asserts" in values:
            question, tests = code_parts.listed_asserts(values, question, "".join(programs[:1]))
        elif "public_tests" in values:
            tests = code_parts.contest_tests(values)
        elif "public_test_cases" in values:
            tests = code_parts.live_tests(values)
        elif "function" in values and _is_python(values["tests"]):
            tests = forms.python_tests(values["tests"], values["function"], values.get("preamble"))
        elif values.get("func_name") and isinstance(cases := structured(values["tests"]), list):
            tests = {"test_cases": cases, "fn_name": values["func_name"]}
        else:
            tests = values["tests"] or {"kind": "stdio"}
    except (ValueError, TypeError, KeyError, AttributeError, zlib.error) as error:
        raise RowError("unreadable", f"the tests or solutions are in no known form ({brief(error, 99)})") from None
    suite = read_tests(tests, question + (starter or ""))
    if suite.kind == "assert" and not starter and forms.may_be_one(structured(values.get("tests"))):
        suite, starter = with_signatures(suite, question, "".join(programs[:1]), values.get("test_info"))
    solutions = {"solution": next(iter(programs), None), "other_solutions": tuple(programs[1:])}
    return {"question": question, "starter_code": starter, "tests": suite.model_dump(), **solutions}


def _statement(names: Names) -> Columns:
    return {
        "question": names.first(*QUESTION, "description", "problem_description", "prompt"),
        "starter_code": names.first("starter_code"),
        "solution": names.first("solution", "solutions", "gold_standard_solution", "editorial"),
    }


def _with_tests(names: Names, column: str | None) -> Columns | None:
    return _statement(names) | {"tests": column, "test_info": names.first("test_info")} if column else None


def _holds(names: Names, column: str, is_of_the_kind: Callable[[Any], Any]) -> bool:
    return any(is_of_the_kind(value_at(row, column)) for row in names.sample)


def _if_filled(names: Names, column: str) -> str | None:
    return column if _holds(names, column, bool) else None


def _is_a_record_with(value: Any, key: str) -> bool:
    """Say whether the value is a record with this key. The key may be null, as in rows that read standard input."""
    return isinstance(record := structured(value), dict) and key in record


def _is_python(value: Any) -> bool:
    return isinstance(value, str) and forms.is_python(value)


def _is_code(value: Any) -> bool:
    return isinstance(value, str) and bool(_STARTS_AS_CODE.match(value))


def _is_prose(value: Any) -> bool:
    """Say whether the value is a statement, which has several lines where a title has one."""
    return isinstance(value, str) and "\n" in value.strip()


def _defines(prompt: Any, entry_point: Any) -> bool:
    return f"def {entry_point}(" in str(prompt)
