"""The tests' side of an assert problem: it runs the asserts, with the program's names in scope."""

import ast
import builtins
import importlib
import sys
from contextlib import suppress
from types import CodeType, ModuleType
from typing import Any

from hardset.verify.sandbox import remote
from hardset.verify.sandbox.handles import refuse_tests
from hardset.verify.sandbox.protocol import Exit, HarnessJob
from hardset.verify.sandbox.scope import IN_SCOPE, compiled_preamble

# A test may build its expected value with these.
_ALWAYS_TRUSTED = {*dir(builtins), "Counter", "OrderedDict", "defaultdict", "deque"}


def run_asserts(job: HarnessJob, entry: str | None) -> int:
    """Return the exit status, or raise what the first failing assert raised."""
    code = compiled(parsed(job), entry, is_a_suite=False)
    offered, connection = remote.connect()
    try:
        exec(code, vars(namespace(job, offered, entry)))
    except SystemExit as stop:
        if stop.code:
            return Exit.WRONG
    if not connection.uses:
        refuse_tests("a test never calls the program")
    return Exit.OK


def parsed(job: HarnessJob) -> ast.Module:
    try:
        return ast.Module([line for source in job.sources if source for line in ast.parse(source).body], [])
    except (SyntaxError, ValueError) as error:
        refuse_tests(f"a test does not compile: {error}")


def compiled(tests: ast.Module, entry: str | None, is_a_suite: bool) -> CodeType:
    """Compile the tests, with a lone comparison made an assertion, and a call of a `check` that is only defined."""
    calls_check = False
    for place, statement in enumerate(tests.body):
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Compare):
            tests.body[place] = ast.copy_location(ast.Assert(statement.value), statement)
        elif isinstance(statement, ast.FunctionDef) and statement.name == "check":
            takes_the_program = not is_a_suite or len(statement.args.args) == 1
            calls_check = bool(entry) and takes_the_program and "check" not in names_used(tests)
    try:
        if calls_check:
            tests.body += ast.parse(f"check({entry})").body
        return compile(tests, "tests.py", "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        refuse_tests(f"a test does not compile: {error}")


def names_used(code: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(code) if isinstance(node, ast.Name)}


def namespace(job: HarnessJob, offered: dict[str, Any], entry: str | None) -> ModuleType:
    """Build the module in which the tests run.

    The program supplies the entry point, and otherwise only names that nothing trusted does.
    """
    module = sys.modules["__main__"] = ModuleType("__main__")
    names = vars(module)
    names.update(IN_SCOPE)
    if job.preamble:
        try:
            exec(compiled_preamble(job.preamble), names)
        except Exception as error:
            refuse_tests(f"the preamble fails: {type(error).__name__}: {error}")
    if job.starter:
        with suppress(SyntaxError, NameError):
            exec(job.starter, names)
    trusts_the_whole_scope = bool(job.preamble and entry)
    for name, value in offered.items():
        is_from_the_problem = name in names and (trusts_the_whole_scope or names[name] is not IN_SCOPE.get(name))
        if name in (entry, "Solution"):
            names[name] = value
        elif not (is_from_the_problem or name in _ALWAYS_TRUSTED):
            is_module = name in sys.stdlib_module_names and any(f"{name}." in source for source in job.sources)
            names[name] = importlib.import_module(name) if is_module else value
    return module
