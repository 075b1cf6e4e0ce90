"""Grading code: finding the program in a reply, and having the judge run it in a sandbox."""

from functools import partial

from hardset.data.problem import Problem
from hardset.verify.code.extract import Program, find_program
from hardset.verify.code.judge import Judge, Limits
from hardset.verify.code.needs import may_be_a_suite
from hardset.verify.code.tests import Tests, read_tests
from hardset.verify.idle_workers import IdleWorkers
from hardset.verify.sandbox.client import Sandbox
from hardset.verify.sandbox.protocol import SUITE_RUNNER
from hardset.verify.verdict import Grade

_PRELOADS = ("", "numpy", SUITE_RUNNER, f"numpy {SUITE_RUNNER}")


class CodeGrader:
    def __init__(self, time_limit: float, memory_mb: int, is_isolated: bool) -> None:
        self._limits = Limits(time_limit, memory_mb << 20)
        self._sandboxes = {preload: IdleWorkers(partial(Sandbox, is_isolated, preload)) for preload in _PRELOADS}
        self._is_prepared = False

    def grade(self, response: str, problem: Problem, partial_credit: bool = False) -> Grade:
        tests = read_tests(problem.tests)
        if tests.is_empty:
            return Grade("ungradable", "there are no tests")
        program = find_program(response, tests.entry_point, problem.starter_code, reads_input=tests.kind == "stdio")
        if program is None:
            return Grade("no_code")
        wanted = tests.language or (program.language if tests.kind == "stdio" else "python")
        if program.language != wanted:
            return Grade("no_code", f"the program is not in {wanted}")
        with self._sandboxes[_preload(program, tests)].borrow() as sandbox:
            judge = Judge(sandbox, tests, problem.question, problem.starter_code or "", self._limits)
            return judge.grade(program, partial_credit)

    def grade_at_once(self, response: str, problem: Problem) -> None:
        return None

    def prepare(self, problem: Problem) -> None:
        if not self._is_prepared:
            self.grade("print()", Problem.new("", "", tests={"kind": "stdio", "cases": [{"input": "", "output": ""}]}))
            self._is_prepared = True

    def close(self) -> None:
        for sandboxes in self._sandboxes.values():
            sandboxes.close()


def _preload(program: Program, tests: Tests) -> str:
    """Name the modules that the sandbox's server should have loaded for this program and these tests."""
    modules = ["numpy"] if "numpy" in program.source else []
    if tests.kind == "assert" and may_be_a_suite([tests.harness or "", *(case.input for case in tests.cases)]):
        modules.append(SUITE_RUNNER)
    return " ".join(modules)
