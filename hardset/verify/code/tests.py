"""A problem's tests: one tagged type, and reading it from the forms that datasets use."""

import ast
import builtins
import json
import math
import re
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from hardset.errors import RowError, brief
from hardset.verify.code import forms

_ERROR = r"(?:(?:absolute|relative) (?:\w+ ){0,2}(?:error|difference)|precision|accuracy)"  # "absolute error"
_POWER_OF_TEN = r"(?:10\s?\^?\s?[{(]?\s?[-\u2212]\s?|1e-)(\d{1,2})\b"  # 10^{-6} or 1e-6
_SMALL_DECIMAL = r"0\.(0{1,12}1)\b"  # 0.0001
_STATED_ERROR = re.compile(rf"{_ERROR}[^.]{{0,120}}?(?:{_POWER_OF_TEN}|{_SMALL_DECIMAL})", re.IGNORECASE)
_DIGITS_AT_ONCE = 4000


class Case(BaseModel):
    input: str
    """Standard input for stdio tests, a JSON array of arguments for function tests, or Python for assert tests."""
    output: str | None = None
    """Standard output for stdio tests, or the result as JSON for function tests."""


class Tests(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    kind: Literal["stdio", "function", "assert"]
    language: Literal["python", "cpp"] | None = None
    entry_point: str | None = Field(None, max_length=200)
    cases: list[Case] = []
    harness: str | None = None
    checker: str | None = None
    time_limit: float | None = Field(None, gt=0, le=3600)
    memory_limit: int | None = Field(None, ge=32 << 20, le=1 << 40)
    tolerance: float | None = Field(None, ge=0)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.kind == "function" and not self.entry_point:
            raise ValueError("function tests need an entry_point")
        if self.kind != "stdio" and self.language == "cpp":
            raise ValueError("C++ is judged on stdio tests only")
        if self.kind != "assert" and not self.checker and any(case.output is None for case in self.cases):
            raise ValueError("each case needs an output, unless there is a checker")
        if self.kind != "function":
            return self
        for case in self.cases:
            if not isinstance(loads(case.input), list):
                raise ValueError("a function case's input should be a JSON array of arguments")
            loads(case.output or "null")
        return self

    @property
    def is_empty(self) -> bool:
        return not self.cases and not (self.kind == "assert" and self.harness)


def loads(text: str | bytes) -> Any:
    """Parse JSON, with integers of any length."""
    return json.loads(text, parse_int=_integer)


def loads_result(text: bytes, expected: str) -> Any:
    """Read what a function returned. An integer too long to be the expected one is not worked out, as that is slow."""
    longest = max(len(expected), _DIGITS_AT_ONCE)
    return json.loads(text, parse_int=lambda digits: _integer(digits) if len(digits) <= longest else math.nan)


def are_tests(value: Any) -> bool:
    """Say whether what verl calls the ground truth is a code problem's tests."""
    if forms.may_be_one(value):
        return True
    if isinstance(value, str):
        return bool(re.match(r'\s*(?:\[\s*)?\{\s*"', value) and re.search(r'"(?:inputs?|test_cases|kind)"\s*:', value))
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], dict) and "input" in value[0]
    return isinstance(value, dict) and any(value.get(key) is not None for key in ("inputs", "test_cases", "kind"))


def read_tests(value: Any, statement: str = "") -> Tests:
    """Read tests in hardset's own form, APPS's, open-r1's, a list of asserts or one of `forms`, also as JSON text.

    Raises RowError if they are none of those.
    """
    try:
        if isinstance(value, str) and not forms.is_python(value):
            value = ast.literal_eval(value) if value.startswith(("{'", "[{'", "['")) else json.loads(value)
        return Tests.model_validate(_in_our_form(forms.translated(value) or value, statement))
    except ValidationError as error:
        fault = error.errors()[0]
        raise RowError("unreadable", f"the tests: {'.'.join(map(str, fault['loc']))} {fault['msg']}") from None
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, SyntaxError, MemoryError) as error:
        raise RowError(
            "unreadable", f"the tests are in no known form ({type(error).__name__}: {brief(error, 99)})"
        ) from None


def _in_our_form(value: Any, statement: str) -> dict[str, Any]:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return {"kind": "assert", "entry_point": _tested(value), "cases": [{"input": item} for item in value]}
    table = {"test_cases": value} if isinstance(value, list) else value
    table = {key: item for key, item in table.items() if item is not None}
    if "kind" in table:
        return _from_verl(table) if "inputs" in table else table
    if "test_cases" in table:
        pairs = [(case["input"], case["output"]) for case in table["test_cases"]]
        for case in filter(_is_a_call, table["test_cases"]):
            own_name = case.get("fn_name") or (case.get("metadata") or {}).get("func_name")
            table["fn_name"] = table.get("fn_name") or own_name
            if not table["fn_name"]:
                raise ValueError("functional test cases need a function's name; give them as kind 'function'")
    elif isinstance(table.get("input"), list):
        pairs = list(zip(table["input"], table["output"], strict=True))
    else:
        pairs = list(zip(table["inputs"], table["outputs"], strict=True))
    shared = {key: table[key] for key in ("checker", "time_limit", "memory_limit", "tolerance") if key in table}
    if entry := table.get("fn_name"):
        return {"kind": "function", "entry_point": entry, "cases": _calls(pairs, statement), **shared}
    cases = [{"input": _lines(given), "output": _lines(expected)} for given, expected in pairs]
    if stated := _STATED_ERROR.search(statement):
        exponent, decimals = stated.groups()
        places = int(exponent) if exponent else len(decimals)
        # Twice what is stated, as the expected outputs were allowed that much error too.
        shared.setdefault("tolerance", 2 * 10.0**-places)
    return {"kind": "stdio", "cases": cases, **shared}


def _is_a_call(case: dict[str, Any]) -> bool:
    """Say whether a test case calls a function.

    LiveCodeBench marks a call by its `testtype`, and PrimeIntellect's set by naming the function.
    """
    return case.get("testtype") == "functional" or bool(case.get("fn_name"))


def _tested(asserts: list[str]) -> str | None:
    """Name the function that every assert begins by calling, unless that may be a builtin or a class that wraps it."""
    calls = [re.match(r"assert ([a-z_]\w*)\(", text) for text in asserts]
    names = {call[1] if call else None for call in calls}
    name = names.pop() if len(names) == 1 else None
    return None if name is None or hasattr(builtins, name) or hasattr(math, name) else name


def _calls(pairs: list[tuple[Any, Any]], statement: str) -> list[dict[str, str]]:
    """Make function cases of pairs of arguments and results.

    APPS wraps each result in a list, except for problems posed as a `Solution` class.
    """
    if all(isinstance(given, str) for given, _ in pairs):
        return [
            {"input": _array(given), "output": out if isinstance(out, str) else json.dumps(out)} for given, out in pairs
        ]
    is_wrapped = "class Solution" not in statement and all(isinstance(out, list) and len(out) == 1 for _, out in pairs)
    return [{"input": json.dumps(given), "output": json.dumps(out[0] if is_wrapped else out)} for given, out in pairs]


def _array(arguments: str) -> str:
    """Join arguments into a JSON array. LiveCodeBench and verl put each on a line of its own."""
    return "[" + ", ".join(filter(str.strip, arguments.split("\n"))) + "]"


def for_verl(tests: Tests) -> str:
    """Write the ground truth that verl's scorers read, with the rest of the tests beside it for hardset's."""
    inputs = [case.input for case in tests.cases]
    named = {}
    if tests.kind == "function":
        inputs, named = list(map(_argument_lines, inputs)), {"fn_name": tests.entry_point}
    rest = tests.model_dump(exclude={"cases"}, exclude_none=True)
    return json.dumps({"inputs": inputs, "outputs": [case.output for case in tests.cases], **named, **rest})


def _argument_lines(array: str) -> str:
    """Put each argument of a JSON array on a line of its own.

    Each argument's own text is kept, as Python would refuse to write a very long integer again.
    """
    decoder, lines = json.JSONDecoder(parse_int=str), []
    rest = array.strip()[1:].replace("\n", " ").lstrip()
    while not rest.startswith("]"):
        _, end = decoder.raw_decode(rest)
        lines.append(rest[:end])
        rest = rest[end:].lstrip(", \t\r")
    return "\n".join(lines)


def _from_verl(table: dict[str, Any]) -> dict[str, Any]:
    inputs = map(_array, table["inputs"]) if table["kind"] == "function" else table["inputs"]
    cases = [{"input": given, "output": out} for given, out in zip(inputs, table["outputs"], strict=True)]
    return {key: item for key, item in table.items() if key not in ("inputs", "outputs", "fn_name")} | {"cases": cases}


def _lines(text: Any) -> str:
    return "\n".join(map(str, text)) + "\n" if isinstance(text, list) else str(text)


def _integer(digits: str) -> int:
    """Read a long integer in halves, since Python refuses to read more than 4,300 digits at once."""
    if len(digits) <= _DIGITS_AT_ONCE:
        return int(digits)
    if len(digits) > 1_000_000:
        raise ValueError("an integer has over a million digits")
    half = len(digits) // 2
    low = _integer(digits[-half:])
    return int(_integer(digits[:-half]) * 10**half + (-low if digits[0] == "-" else low))
