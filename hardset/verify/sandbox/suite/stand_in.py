"""The module that tests get from `import pytest`."""

import re
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple, NoReturn, Self

from hardset.verify.sandbox.handles import refuse_tests
from hardset.verify.sandbox.suite.approx import Approx


class Failed(BaseException):
    """A test failed. As in pytest, a test's own `except Exception` does not catch it."""


class Skipped(BaseException):
    """A test asked not to be counted."""


class Mark(NamedTuple):
    """A Mark is a decorator such as `pytest.mark.skip`, with or without its arguments."""

    name: str
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if len(arguments) == 1 and not keywords and type(arguments[0]) in (type, type(fail), staticmethod, classmethod):
            target = getattr(arguments[0], "__func__", arguments[0])
            target.pytestmark = [*marks_of(target), self]
            return arguments[0]
        return Mark(self.name, self.arguments + arguments, self.keywords | keywords)


class Parameters(NamedTuple):
    """Parameters holds one row of `parametrize`, as `pytest.param` makes it."""

    values: tuple[Any, ...]
    marks: list[Mark]


class Fixture(NamedTuple):
    function: Callable[..., Any]
    name: str
    scope: str
    parameters: list[Any] | None
    is_automatic: bool


class Raises:
    """Raises is the context manager of `with pytest.raises(...) as caught`."""

    def __init__(self, expected: Any, match: Any) -> None:
        self._expected, self._match = expected, match

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, error: BaseException | None, _: Any) -> bool:
        if error is None:
            raise Failed(f"the program did not raise {getattr(self._expected, '__name__', 'an exception')}")
        if not issubclass(kind, self._expected):
            return False
        self.type, self.typename, self.value = kind, kind.__name__, error
        return self._match is None or self.match(self._match)

    def match(self, pattern: Any) -> bool:
        if not re.search(pattern, str(self.value)):
            raise AssertionError(f"the message '{self.value}' does not match")
        return True

    def errisinstance(self, kind: Any) -> bool:
        return isinstance(self.value, kind)


def raises(expected_exception: Any, *call: Any, **keywords: Any) -> Raises:
    if not call:
        if keywords.keys() - {"match"}:
            refuse_tests("pytest.raises is given an option other than match")
        return Raises(expected_exception, keywords.get("match"))
    function, *arguments = call
    with Raises(expected_exception, None) as caught:
        function(*arguments, **keywords)
    return caught


def fail(reason: str = "", pytrace: bool = True) -> NoReturn:
    raise Failed(reason)


def skip(reason: str = "", **_: Any) -> NoReturn:
    raise Skipped(reason)


def param(*values: Any, marks: Any = (), id: str | None = None) -> Parameters:
    return Parameters(values, _listed(marks))


def fixture(
    function: Any = None,
    *,
    scope: str = "function",
    params: Any = None,
    autouse: bool = False,
    ids: Any = None,
    name: str | None = None,
) -> Any:
    def declared(function: Callable[..., Any]) -> Fixture:
        return Fixture(function, name or function.__name__, scope, None if params is None else list(params), autouse)

    return declared if function is None else declared(function)


def marks_of(target: Any) -> list[Mark]:
    """Return the marks on a function, a class or a module."""
    return _listed(getattr(target, "pytestmark", ()))


def _listed(marks: Any) -> list[Mark]:
    return [marks] if isinstance(marks, Mark) else list(marks)


class _Marks:
    def __getattr__(self, name: str) -> Mark:
        return Mark(name, (), {})


OFFERED: dict[str, Any] = {
    "approx": Approx,
    "fail": fail,
    "fixture": fixture,
    "main": lambda *_, **__: 0,  # the tests are run once the file has been read
    "mark": _Marks(),
    "param": param,
    "raises": raises,
    "skip": skip,
    "xfail": skip,
}


def pytest_module() -> ModuleType:
    def missing(name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        refuse_tests(f"the tests use pytest.{name}, which hardset does not have")

    module = ModuleType("pytest")
    vars(module).update(OFFERED, __getattr__=missing)
    return module
