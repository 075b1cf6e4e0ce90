"""The forms of tests that are written as Python, or under a dataset's own keys: pytest files, Skywork-OR1's and others.

Each function of `FORMS` returns the tests in a form that `read_tests` knows, or None if they are not of its form.
"""

import ast
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from hardset.errors import RowError
from hardset.verify.code import needs

END_OF_PREAMBLE = "# The program is run after the code above, too.\n"
"""The line of a harness that parts a set's preamble from its tests."""

_A_TEST = r"(?:async )?def (?:test\w*|check) ?\("  # def test_sum(
_AN_IMPORT = r"(?:from|import) (?:solution|pytest|unittest)\b"  # from solution import add
_AN_ASSERT = r"assert[ (][^\n(]*+\("  # assert add(1, 2) == 3
_PYTHON_TESTS = re.compile(rf"^[ \t]*+(?:{_A_TEST}|{_AN_IMPORT}|{_AN_ASSERT})", re.MULTILINE)
_OWN_KEY = re.compile(r"""["'](?:test_code|assert_case|functional|pytest|stdin|question_id)["']\s*:""")
_QUOTED_FILE = re.compile(r'".*?(?:def test|assert )')  # rllm's ground truth is JSON text even if it is a file
_FENCED = re.compile(r"\s*+```(?:python3?|py)?\n(.*)```\s*", re.DOTALL)
_SKYWORK_IMPORTS = "from string import *\nfrom operator import *\nfrom math import *\nimport datetime\n"
_NODE_HELPER = re.compile(r"\b(list_node|tree_node|is_same_list|is_same_tree)\(")
# LeetCodeDataset's tests call these. Sets made from it may leave them out, and the program must not supply them.
_NODE_HELPERS = """
def list_node(values):
    head = None
    for value in reversed(values or []):
        head = ListNode(value, head)
    return head

def tree_node(values):
    nodes = [None if value is None else TreeNode(value) for value in values or []]
    children = iter(nodes[1:])
    for node in nodes:
        if node is not None:
            node.left, node.right = next(children, None), next(children, None)
    return nodes[0] if nodes else None

def is_same_list(one, other):
    while one is not None and other is not None and one.val == other.val:
        one, other = one.next, other.next
    return one is None and other is None

def is_same_tree(one, other):
    if one is None or other is None:
        return one is None and other is None
    return one.val == other.val and is_same_tree(one.left, other.left) and is_same_tree(one.right, other.right)
"""


def is_python(text: str) -> bool:
    """Say whether a text is a file of tests in Python, and not JSON or an answer."""
    return not text.lstrip().startswith(("{", "[")) and bool(_PYTHON_TESTS.search(text))


def split_preamble(harness: str | None) -> tuple[str, str]:
    """Return the part of a harness that the program needs too, and the part that it must not see."""
    preamble, mark, tests = (harness or "").partition(END_OF_PREAMBLE)
    return (preamble, tests) if mark else ("", preamble)


def python_tests(source: str, entry_point: str | None = None, preamble: str | None = None) -> dict[str, Any]:
    """Make hardset's form of a file of tests. An `entry_point` may be written as in `Solution().twoSum`."""
    source, preamble = source.replace("\r\n", "\n"), preamble or ""
    if fenced := _FENCED.fullmatch(source):
        source = fenced[1]
    if not source.strip():
        return {"kind": "assert"}
    if "def check(" in source:
        missing = [name for name in _NODE_HELPER.findall(source) if f"def {name}(" not in preamble + source]
        if missing:
            preamble = _NODE_HELPERS + preamble
    entry_point = entry_point.strip().rpartition(".")[2] if entry_point else needs.entry_point(source, preamble)
    return {"kind": "assert", "entry_point": entry_point, "harness": _harness(preamble, source)}


def _harness(preamble: str, tests: str) -> str:
    return f"{preamble.rstrip()}\n{END_OF_PREAMBLE}{tests}" if preamble.strip() else tests


def python_file(value: Any) -> dict[str, Any] | None:
    """Read KodCode's form: the text of a file for pytest, bare or under the key `pytest`."""
    source = _field(value, "pytest", str) if isinstance(value, dict) else value
    if not isinstance(source, str):
        return None
    is_under_the_key = source is not value
    return python_tests(source) if is_under_the_key or is_python(source) else None


def functional(value: Any) -> dict[str, Any] | None:
    """Read the form of rllm and Code-R1: under `functional`, a `check(candidate)` and the call of it."""
    source = _field(value, "functional", str)
    return None if source is None else python_tests(source)


def skywork_test_code(value: Any) -> dict[str, Any] | None:
    """Read Skywork-OR1's form of LeetCodeDataset: `test_code`, `entry_point` and the preamble `import_prefix`."""
    source = _field(value, "test_code", str)
    return None if source is None else python_tests(source, value.get("entry_point"), value.get("import_prefix"))


def skywork_asserts(value: Any) -> dict[str, Any] | None:
    """Read Skywork-OR1's `assert_case`, a list of asserts that count on more imports than hardset has in scope."""
    asserts = _field(value, "assert_case", list)
    if asserts is None:
        return None
    if not asserts:
        return {"kind": "assert"}
    entry_point = value.get("fn_name") or needs.entry_point("\n".join(asserts), preamble="")
    cases = [{"input": each} for each in asserts]
    return {"kind": "assert", "entry_point": entry_point, "harness": _harness(_SKYWORK_IMPORTS, ""), "cases": cases}


def skywork_question_id(value: Any) -> None:
    """Refuse Skywork-OR1's LiveCodeBench rows, whose ground truth only names a file of tests."""
    if isinstance(value, dict) and {key for key, item in value.items() if item is not None} == {"question_id"}:
        why = f"the row only names LiveCodeBench's problem {value['question_id']}; read LiveCodeBench's own files"
        raise RowError("no_tests", why)


def stdin_stdout(value: Any) -> dict[str, Any] | None:
    """Read KodCode's online-judge form: the lists `stdin` and `stdout`."""
    inputs = _field(value, "stdin", list)
    return None if inputs is None else {"inputs": inputs, "outputs": value["stdout"]}


FORMS: dict[str, Callable[[Any], dict[str, Any] | None]] = {
    form.__name__: form
    for form in (python_file, functional, skywork_test_code, skywork_asserts, skywork_question_id, stdin_stdout)
}


def translated(value: Any) -> dict[str, Any] | None:
    """Return the tests by the first form that fits. Keys of the forms that `read_tests` knows itself come first."""
    if isinstance(value, dict) and any(value.get(key) for key in ("kind", "inputs", "input", "test_cases")):
        return None
    return next(filter(None, (form(value) for form in FORMS.values())), None)


def may_be_one(value: Any) -> bool:
    """Say whether a value, or the record that it is the text of, is in one of these forms, even if it is damaged."""
    if isinstance(value, str) and (_QUOTED_FILE.match(value) or _is_a_record_with_an_own_key(value)):
        with suppress(ValueError, SyntaxError, RecursionError):
            value = ast.literal_eval(value) if value.startswith("{'") else json.loads(value)
    try:
        return translated(value) is not None
    except (RowError, ValueError, TypeError, KeyError, AttributeError):
        return True


def _is_a_record_with_an_own_key(text: str) -> bool:
    return text.lstrip().startswith("{") and bool(_OWN_KEY.search(text))


def _field(value: Any, key: str, kind: type) -> Any:
    return value[key] if isinstance(value, dict) and isinstance(value.get(key), kind) else None
