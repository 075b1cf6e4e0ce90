"""Running a file that is written for pytest or unittest, in the tests' process."""

import ast
import importlib
import math
import os
import re
import sys
from types import ModuleType
from typing import Any

from hardset.verify.sandbox import harness, remote
from hardset.verify.sandbox.handles import fail_program, refuse_tests
from hardset.verify.sandbox.protocol import SCORE, Exit, HarnessJob
from hardset.verify.sandbox.suite import support
from hardset.verify.sandbox.suite.collect import Suite
from hardset.verify.sandbox.suite.stand_in import Skipped, pytest_module

_READS_PRINTING = re.compile(r"capsys|capfd|stdout|stderr")
_USES_NUMPY = re.compile(r"\bnumpy\b|\bnp\.")
_RUNS_THE_TESTS = re.compile(r"(?:(?:sys\.)?exit\()?(?:unittest|pytest)\.main\(")
_MAY_CHECK = re.compile(r"assert|raise|test|check", re.IGNORECASE)
_CALLED = "__called_by_the_file__"
"""The name of a set in the tests' scope: the test functions that the file has itself run to their end."""


def run_file(job: HarnessJob, entry: str | None) -> int:
    """Return the exit status, or raise what the first failing test raised. The file may turn out to be bare asserts."""
    tests = harness.parsed(job)
    if not support.is_a_suite(tests):
        return harness.run_asserts(job, entry)
    if cause := support.why_unsupported(tests):
        refuse_tests(cause)
    helpers = _make_runnable(tests)
    code = harness.compiled(tests, entry, is_a_suite=True)
    offered, connection = remote.connect()
    module = harness.namespace(job, offered, entry)
    names = vars(module)
    _prepare(names, connection, "\n".join(job.sources))
    if entry != "isclose":  # tests may count on the reference's import of it
        names["isclose"] = math.isclose
    before = dict(names)
    try:
        exec(code, names)
    except SystemExit as stop:
        if stop.code:
            return Exit.WRONG
    except Skipped:
        refuse_tests("the whole file of tests is skipped")
    left_out = helpers | names[_CALLED]
    defined = {name: each for name, each in names.items() if each is not before.get(name) and name not in left_out}
    has_run_any = _run_suite(Suite(module, defined), connection, job.runs_all)
    if support.defines_tests(tests) and not (has_run_any or names[_CALLED]):
        refuse_tests("no test would run: each is skipped, or is not one that pytest finds")
    if not connection.uses:
        refuse_tests("no test that runs calls the program")
    return Exit.OK


def _run_suite(suite: Suite, connection: remote.Connection, runs_all: bool) -> bool:
    """Raise the first failure, or else return whether any test ran.

    With `runs_all`, the judge is told the share that passed, of the tests that call the program.
    """
    failures: list[BaseException] = []
    passed, counted = 0, sum(len(group.tests) for group in suite.groups)
    has_run_any = False
    with suite.scope:
        suite.begin()
        for group in suite.groups:
            with group.scope:
                suite.begin_group(group)
                for test in group.tests:
                    uses = connection.uses
                    try:
                        test.run()
                    except Skipped:
                        if connection.uses > uses:
                            fail_program(f"{test.name} is skipped after it has called the program")
                        counted -= 1
                    except BaseException as error:
                        if not runs_all or isinstance(error, MemoryError):
                            raise
                        failures.append(error)
                    else:
                        has_run_any = True
                        if connection.uses > uses:
                            passed += 1
                        else:
                            counted -= 1
                    if runs_all:  # after each test, as the next may never end
                        os.pwrite(SCORE, b"%.9f" % (passed / max(counted, 1)), 0)
    if failures:
        raise failures[0]
    return has_run_any


def _prepare(names: dict[str, Any], connection: remote.Connection, tests: str) -> None:
    """Make `pytest` and `solution` importable. Tests that forget an import do not get it from the program."""

    def from_the_program(name: str) -> Any:
        if name in sys.stdlib_module_names and re.search(rf"\b{name}\.", tests):
            return importlib.import_module(name)
        if name.startswith("__"):
            raise AttributeError(name)
        found = connection.ask_uncounted("import", name)
        if not found:
            raise NameError(f"the program does not define {name}")
        return remote.disarmed(found[0])

    solution = sys.modules["solution"] = ModuleType("solution")
    vars(solution).update(__getattr__=from_the_program, __all__=[])  # what a star may import is in scope already
    names["pytest"] = sys.modules["pytest"] = pytest_module()
    names["__file__"], names[_CALLED] = "tests.py", set()
    names.pop("pytestmark", None)  # the program has no say in which tests are skipped
    uses_numpy, reads_printing = bool(_USES_NUMPY.search(tests)), bool(_READS_PRINTING.search(tests))
    if uses_numpy:
        try:
            names["np"] = names["numpy"] = importlib.import_module("numpy")
        except ImportError:
            refuse_tests("the tests need numpy, which is not installed")
    if uses_numpy or reads_printing:
        connection.channel.keeps_arrays = uses_numpy
        connection.ask_uncounted("adopt", reads_printing, uses_numpy)


def _make_runnable(tests: ast.Module) -> set[str]:
    """Leave the running of the tests to hardset, and note those that the file calls itself.

    Return the helpers: the functions that are named like tests, but which the file calls with arguments.
    """
    used = harness.names_used(tests)
    helpers = set()
    for statement in tests.body:
        if isinstance(statement, ast.FunctionDef) and statement.name in used and statement.name.startswith("test"):
            statement.body += ast.parse(f"{_CALLED}.add({statement.name!r})").body
            if statement.args.args and not statement.decorator_list:
                helpers.add(statement.name)
    _drop_calls_of_a_runner(tests)
    if support.defines_tests(tests):
        tests.body = [statement for statement in tests.body if not _is_a_demonstration(statement, tests)]
    return helpers


def _is_a_demonstration(statement: ast.stmt, tests: ast.Module) -> bool:
    """Say whether the statement is a `__main__` block that checks nothing.

    pytest would not run it, and it may wait for input.
    """
    if not (isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"):
        return False
    own_functions = {each.name for each in tests.body if isinstance(each, ast.FunctionDef)}
    names = harness.names_used(statement)
    return not (statement.orelse or names & own_functions or _MAY_CHECK.search(ast.unparse(statement)))


def _drop_calls_of_a_runner(block: ast.Module | ast.If) -> None:
    """Replace each call of `unittest.main` or `pytest.main` with `pass`.

    `unittest.main()` would end the process, or with `exit=False` forget the failures.
    """
    for place, statement in enumerate(block.body):
        if isinstance(statement, ast.If):
            _drop_calls_of_a_runner(statement)
        elif isinstance(statement, ast.Expr) and _RUNS_THE_TESTS.match(ast.unparse(statement)):
            block.body[place] = ast.copy_location(ast.Pass(), statement)
