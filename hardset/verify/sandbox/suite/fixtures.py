"""Making the values that a test asks for by the names of its arguments."""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, nullcontext, redirect_stderr, redirect_stdout
from pathlib import Path
from types import GeneratorType, MethodType, SimpleNamespace
from typing import Any, NamedTuple

from hardset.verify.sandbox.handles import refuse_tests
from hardset.verify.sandbox.suite.stand_in import Fixture


class Captured(NamedTuple):
    out: str
    err: str


def _capture() -> Iterator[SimpleNamespace]:
    out, err = io.StringIO(), io.StringIO()

    def readouterr() -> Captured:
        captured = Captured(out.getvalue(), err.getvalue())
        for stream in (out, err):
            stream.seek(0)
            stream.truncate()
        return captured

    with redirect_stdout(out), redirect_stderr(err):
        yield SimpleNamespace(readouterr=readouterr, disabled=nullcontext)


def _scratch_folder() -> Iterator[Path]:
    """Yield the folder of pytest's `tmp_path`.

    The sandbox allows no new folder, so every test gets the one that there is, and it is emptied afterwards.
    """
    folder = Path.cwd()
    before = set(folder.iterdir())
    yield folder
    for path in set(folder.iterdir()) - before:
        path.unlink()


BUILT_IN = {
    name: Fixture(function, name, "function", None, is_automatic=False)
    for name, function in (("capsys", _capture), ("capfd", _capture), ("tmp_path", _scratch_folder))
}


def wanted_by(function: Any) -> list[str]:
    """List the arguments of a function or a bound method that have no default."""
    is_bound = isinstance(function, MethodType)
    function = getattr(function, "__func__", function)
    while hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    code = function.__code__
    first = 1 if is_bound else 0  # a bound method has its `self` already
    positional = code.co_varnames[first : code.co_argcount - len(function.__defaults__ or ())]
    by_keyword = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
    return [*positional, *(name for name in by_keyword if name not in (function.__kwdefaults__ or {}))]


class Scope(ExitStack):
    """A Scope holds the fixtures' values that last for one test, one class or the whole file, and what undoes them."""

    def __init__(self) -> None:
        super().__init__()
        self.values: dict[Any, Any] = {}


class Supplier(NamedTuple):
    """A Supplier makes the arguments for one run of one test."""

    fixtures: dict[str, Fixture]
    scopes: dict[str, Scope]
    """The open scopes, by pytest's names for them: function, class and module."""
    given: dict[str, Any]
    """The values from `parametrize`."""
    fixture_parameters: dict[str, Any]
    instance: Any

    def call(self, function: Callable[..., Any], request: Any = None) -> Any:
        names = wanted_by(function)
        return function(**{name: request if name == "request" else self.value(name) for name in names})

    def value(self, name: str) -> Any:
        if name in self.given:
            return self.given[name]
        if name not in self.fixtures:
            refuse_tests(f"a test needs the fixture '{name}', which hardset does not have")
        fixture, parameter = self.fixtures[name], self.fixture_parameters.get(name)
        scope = self.scopes.get(fixture.scope, self.scopes["module"])
        key = (fixture.function, id(parameter))
        if key not in scope.values:
            function = fixture.function
            if wanted_by(function)[:1] == ["self"]:
                function = MethodType(function, self.instance)
            made = self.call(function, self.request(scope, parameter))
            if isinstance(made, GeneratorType):
                generator, made = made, next(made)
                scope.callback(next, generator, None)
            scope.values[key] = made
        return scope.values[key]

    def request(self, scope: Scope, parameter: Any = None) -> SimpleNamespace:
        """Make pytest's `request`."""
        return SimpleNamespace(
            param=parameter, addfinalizer=scope.callback, getfixturevalue=self.value, cls=type(self.instance)
        )
