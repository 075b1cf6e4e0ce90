"""Finding the tests that a file defined, as pytest would, and running each."""

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from hardset.verify.sandbox.handles import refuse_tests
from hardset.verify.sandbox.suite.fixtures import BUILT_IN, Scope, Supplier, wanted_by
from hardset.verify.sandbox.suite.stand_in import Fixture, Mark, Parameters, Skipped, marks_of


class Test(NamedTuple):
    name: str
    run: Callable[[], None]


class Group(NamedTuple):
    """A Group holds the tests of one class, or one test function."""

    owner: type | None
    tests: list[Test]
    scope: Scope


class _Variant(NamedTuple):
    """A _Variant is one choice of every parameter of a test."""

    given: dict[str, Any]
    fixture_parameters: dict[str, Any]
    marks: list[Mark]


class Suite:
    """A Suite holds the tests among `defined`, which are the names that the file gave a value."""

    def __init__(self, module: ModuleType, defined: dict[str, Any]) -> None:
        self._module, self._defined = module, defined
        self.scope = Scope()
        self.groups: list[Group] = []
        for name, value in defined.items():
            if type(value) is FunctionType and name.startswith("test"):
                self._add(None, {name: value})
            elif _is_a_class_of_tests(name, value):
                self._add_class(value, outer=())

    def begin(self) -> None:
        _set_up(self.scope, self._defined.get, ("setup_module", "teardown_module"), self._module)
        _set_up(self.scope, self._defined.get, ("setUpModule", "tearDownModule"), self._module)

    def begin_group(self, group: Group) -> None:
        if group.owner and group.tests:
            for pair in (("setup_class", "teardown_class"), ("setUpClass", "tearDownClass")):
                _set_up(group.scope, partial(_member, group.owner), pair, group.owner)

    def _add_class(self, owner: type, outer: tuple[type, ...]) -> None:
        members = _members(owner)
        self._add(owner, members, outer)
        for name, member in members.items():
            if _is_a_class_of_tests(name, member) and member not in (owner, *outer):
                self._add_class(member, (*outer, owner))

    def _add(self, owner: type | None, members: dict[str, Any], outer: tuple[type, ...] = ()) -> None:
        """Add a group. A nested class has the fixtures and marks of the `outer` ones too."""
        group = Group(owner, [], Scope())
        of_outer_classes = [member for each in outer for member in _members(each).values()]
        declared = (*self._defined.values(), *of_outer_classes, *members.values())
        fixtures = BUILT_IN | {each.name: each for each in declared if type(each) is Fixture}
        names = sorted(members) if _is_unittest(owner) else list(members)
        for name in names:
            function = _member(owner, name) if owner else members[name]
            if not (name.startswith("test") and callable(function)) or _is_skipped_by_unittest(owner, function):
                continue
            if owner and not _is_unittest(owner) and _member(owner, "__init__") is not object.__init__:
                refuse_tests(f"the class {owner.__name__} has an __init__, so pytest would not run its tests")
            marks = [mark for marked in (function, owner, *outer, self._module) for mark in marks_of(marked)]
            used = [each.name for each in fixtures.values() if each.is_automatic]
            used += [name for mark in marks if mark.name == "usefixtures" for name in mark.arguments]
            for variant in _variants(marks, [*used, *wanted_by(function)], fixtures):
                if not any(map(self._skips, variant.marks)):
                    group.tests.append(Test(name, partial(self._run, group, name, variant, fixtures, used)))
        self.groups.append(group)

    def _skips(self, mark: Mark) -> bool:
        """Say whether a mark keeps its test from running.

        A test that is expected to fail says nothing of the program, so it is not run either.
        """
        if mark.name not in ("skipif", "xfail"):
            return mark.name == "skip"
        conditions = mark.arguments or [mark.keywords.get("condition", True)]
        names = {"os": os, "sys": sys} | vars(self._module)
        return any(eval(each, names) if isinstance(each, str) else each for each in conditions)

    def _run(self, group: Group, name: str, variant: _Variant, fixtures: dict[str, Fixture], used: list[str]) -> None:
        owner = group.owner
        if owner:
            instance = owner(name) if _is_unittest(owner) else owner()
            function = getattr(instance, name)
        else:
            instance, function = None, self._defined[name]
        with Scope() as scope:
            scopes = {"function": scope, "class": group.scope, "module": self.scope}
            supplier = Supplier(fixtures, scopes, variant.given, variant.fixture_parameters, instance)
            if owner:
                _set_up(scope, partial(_member, instance), ("setup_method", "teardown_method"), function)
            else:
                _set_up(scope, self._defined.get, ("setup_function", "teardown_function"), function)
            for each in used:
                supplier.value(each)
            if _is_unittest(owner):
                _run_unittest(instance)
            else:
                supplier.call(function, supplier.request(scope))


def _variants(marks: list[Mark], wanted: list[str], fixtures: dict[str, Fixture]) -> Iterator[_Variant]:
    axes = [list(_rows(*mark.arguments, **mark.keywords)) for mark in marks if mark.name == "parametrize"]
    given = {name for axis in axes for row in axis for name in row.given}
    for name in _all_needed(wanted, given, fixtures):
        if (parameters := fixtures[name].parameters) is not None:
            axes.append([_Variant({}, row.given, row.marks) for row in _rows(name, parameters)])
    for rows in product(*axes):
        yield _Variant(
            given={name: value for row in rows for name, value in row.given.items()},
            fixture_parameters={name: value for row in rows for name, value in row.fixture_parameters.items()},
            marks=[*marks, *(mark for row in rows for mark in row.marks)],
        )


def _rows(argnames: Any, argvalues: Any, indirect: Any = False, ids: Any = None, scope: Any = None) -> list[_Variant]:
    """Read the arguments of `parametrize`, whose names are pytest's."""
    names = argnames.replace(",", " ").split() if isinstance(argnames, str) else list(argnames)
    holds_bare_values = isinstance(argnames, str) and len(names) == 1
    for_fixtures = names if indirect is True else (indirect or ())
    rows = []
    for row in argvalues:
        if type(row) is not Parameters:
            row = Parameters((row,) if holds_bare_values else tuple(row), [])
        if len(row.values) != len(names):
            refuse_tests(f"a row of parametrize has {len(row.values)} values for {len(names)} names")
        given = dict(zip(names, row.values, strict=True))
        fixture_parameters = {name: given.pop(name) for name in for_fixtures}
        rows.append(_Variant(given, fixture_parameters, row.marks))
    return rows


def _all_needed(wanted: list[str], given: set[str], fixtures: dict[str, Fixture]) -> list[str]:
    """List the fixtures among `wanted`, and those that they need in turn."""
    needed: list[str] = []
    waiting = list(wanted)
    while waiting:
        name = waiting.pop()
        if name in fixtures and name not in given and name not in needed:
            needed.append(name)
            waiting += wanted_by(fixtures[name].function)
    return needed


def _set_up(scope: Scope, find: Callable[[str], Any], names: tuple[str, str], subject: Any) -> None:
    """Call a set-up function, and have the scope call its tear-down function. Either may take the subject."""

    def call(function: Any) -> None:
        if not function:
            return
        if wanted_by(function):
            function(subject)
        else:
            function()

    set_up, tear_down = map(find, names)
    call(set_up)
    scope.callback(call, tear_down)


def _is_a_class_of_tests(name: str, value: Any) -> bool:
    return issubclass(type(value), type) and (_is_unittest(value) or name.startswith("Test"))


def _members(owner: type) -> dict[str, Any]:
    return {name: member for base in reversed(owner.__mro__) for name, member in vars(base).items()}


def _member(owner: Any, name: str) -> Any:
    return getattr(owner, name, None)


def _is_unittest(owner: type | None) -> bool:
    return owner is not None and "unittest" in sys.modules and issubclass(owner, sys.modules["unittest"].TestCase)


def _is_skipped_by_unittest(owner: type | None, function: Any) -> bool:
    flags = ("__unittest_skip__", "__unittest_expecting_failure__")
    return any(_member(each, flag) for each in (owner, function) for flag in flags)


def _run_unittest(case: Any) -> None:
    """Run one case of unittest's.

    `debug` runs setUp, the test, tearDown and the clean-ups, and lets the first failure through.
    """
    # The usual one hands the expected set to a method of the program's result, and believes what comes back.
    case.assertSetEqual = lambda set1, set2, msg=None: None if set1 == set2 else case.fail(msg)
    try:
        case.debug()
    except sys.modules["unittest"].SkipTest as reason:
        raise Skipped(str(reason)) from None
