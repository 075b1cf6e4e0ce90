"""What a file of tests needs of a program, and of the judge. The file is parsed, and never run."""

import ast
import builtins
import importlib
import re
import sys
import warnings
from collections.abc import Iterable
from functools import cache, lru_cache

from hardset.verify.sandbox.suite import support

_LIBRARIES_IN_SCOPE = ("bisect", "collections", "functools", "heapq", "itertools", "math", "typing")
_SUPPLIED_BY_THE_JUDGE = {*dir(builtins), "__file__", "np", "numpy", "pytest", "solution"}
_CHECKED = re.compile(r"^[ \t]*+check\( *+(?:Solution\(\)\.)?(\w++) *+\)", re.MULTILINE)  # check(Solution().twoSum)
_MAY_BE_A_SUITE = re.compile(r"def[\s\\]++test|pytest|solution")


def parsed(source: str) -> ast.Module | None:
    """Return the syntax tree of Python source, or None if it has none."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of escapes such as "\d"
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def may_be_a_suite(sources: Iterable[str]) -> bool:
    """Say quickly whether tests may be written for pytest or unittest. If not, they are surely bare asserts."""
    return any(map(_MAY_BE_A_SUITE.search, sources))


@lru_cache(maxsize=64)
def why_unsupported(source: str) -> str | None:
    """Return the cause for which a suite can never give a reward, if its text shows one."""
    if not may_be_a_suite([source]):
        return None
    tests = parsed(source)
    if tests is None:
        return "the tests do not compile"
    return support.why_unsupported(tests) if support.is_a_suite(tests) else None


def entry_point(source: str, preamble: str) -> str | None:
    """Return the name that the tests are most plainly about."""
    if checked := _CHECKED.search(source):
        return checked[1]
    if "def check(candidate" in source:
        return None
    return next(iter(names_of_the_program(f"{preamble}\n{source}")), None)


def names_of_the_program(source: str, defined_by_reference: frozenset[str] = frozenset()) -> list[str]:
    """List the names that the tests import from `solution` or leave undefined. Those that they call come first.

    An undefined name such as `gcd` is taken for the library's, unless the reference defines it or there is no other.
    """
    nodes = list(ast.walk(parsed(source) or ast.Module([], [])))
    bound = {name for node in nodes for name in _bound_by(node)}
    free = [node.id for node in nodes if isinstance(node, ast.Name) and node.id not in bound]
    unknown = [name for name in free if name not in _SUPPLIED_BY_THE_JUDGE and name not in sys.stdlib_module_names]
    called = {_name(node.func) for node in nodes if isinstance(node, ast.Call)}
    names = [name for node in nodes for name in _taken_from_solution(node)]
    names += [name for name in free if name in defined_by_reference]
    if not any(_is_a_star_import(node) for node in nodes) or not names:
        names += [name for name in unknown if name not in _library_names()]
    names = names or [name for name in unknown if name in called][:1]
    return sorted(dict.fromkeys(names), key=lambda name: (name not in called, name.endswith("Node")))


def _taken_from_solution(node: ast.AST) -> list[str]:
    if isinstance(node, ast.ImportFrom) and node.module == "solution":
        return [each.name for each in node.names if each.name != "*"]
    return [node.attr] if isinstance(node, ast.Attribute) and _name(node.value) == "solution" else []


def _is_a_star_import(node: ast.AST) -> bool:
    """Say whether the node imports `*` from a library.

    After such an import, an undefined name may well be that library's.
    """
    return isinstance(node, ast.ImportFrom) and node.module != "solution" and node.names[0].name == "*"


def _bound_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Name):
        return [] if isinstance(node.ctx, ast.Load) else [node.id]
    if isinstance(node, ast.alias):
        return [node.asname or node.name.partition(".")[0]]
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.ExceptHandler):
        return [node.name or ""]
    return [node.arg] if isinstance(node, ast.arg) else []


def _name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return node.id
    return node.attr if isinstance(node, ast.Attribute) else None


@cache
def _library_names() -> set[str]:
    names = {name for module in _LIBRARIES_IN_SCOPE for name in dir(importlib.import_module(module))}
    return names | {"ListNode", "TreeNode"}
