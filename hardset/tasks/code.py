"""A code problem is solved by a program, and its tests stand for the gold answer."""

from collections.abc import Mapping
from typing import Any, ClassVar

from hardset.data.problem import Problem, Row
from hardset.errors import RowError
from hardset.tasks import code_filters
from hardset.tasks.base import NO_VERL_SCORER, ExportFields, Filter, Grader, Task
from hardset.tasks.prompts import Templates
from hardset.verify.code.extract import find_program
from hardset.verify.code.forms import split_preamble
from hardset.verify.code.grader import CodeGrader
from hardset.verify.code.needs import why_unsupported
from hardset.verify.code.tests import for_verl, read_tests
from hardset.verify.settings import Grading

_LANGUAGES = {"python": "Python", "cpp": "C++", None: "Python or C++"}
_SURE_WITHOUT_SHARED_TESTS = 0.9


class CodeTask(Task):
    """CodeTask is the task of problems that a program solves."""

    filters: ClassVar[Mapping[str, Filter]] = {
        "no_tests": code_filters.no_tests,
        "ungradable": code_filters.ungradable,
        "several_outputs": code_filters.several_outputs,
        "missing_figure": code_filters.missing_figure,
        "constant_output": code_filters.constant_output,
    }
    rewrites = ("background", "term")
    has_specification = True
    is_solved_by_a_program = True
    is_slow_to_grade = True

    def template(self, templates: Templates) -> str:
        return templates.code_prompt

    def template_values(self, problem: Problem) -> dict[str, Any]:
        tests, starter = _tests(problem), (problem.starter_code or "").strip()
        is_shown_already = starter in problem.question or starter in (problem.prefix or "")
        return {
            "starter_code": "" if is_shown_already else starter,
            "entry_point": tests["entry_point"],
            "language": _LANGUAGES[tests["language"]],
            "reads_input": tests["kind"] == "stdio",
        }

    def open_grader(self, settings: Grading) -> CodeGrader:
        return CodeGrader(settings.time_limit, settings.memory_mb, is_isolated=not settings.unsafe_no_sandbox)

    def check_gold(self, problem: Problem) -> RowError | None:
        tests = read_tests(problem.tests)
        if tests.is_empty:
            return RowError("no_tests", "there are no tests")
        if tests.kind != "assert":
            return None
        _, harness = split_preamble(tests.harness)
        sources = [f"{harness}\n{case.input}" for case in tests.cases] or [harness]
        cause = next(filter(None, map(why_unsupported, sources)), None)
        return RowError("ungradable", cause) if cause else None

    def check_reference(self, problem: Problem, grader: Grader) -> Row:
        return code_filters.with_passing_reference(problem, grader)

    def near_copies_agree(self, problem: Problem, other: Problem, similarity: float, grader: Grader) -> bool:
        ours, theirs = _outputs_by_input(problem), _outputs_by_input(other)
        if shared := ours.keys() & theirs.keys():
            return all(ours[given] == theirs[given] for given in shared)
        return similarity >= _SURE_WITHOUT_SHARED_TESTS

    def model_reply(self, problem: Problem, solution: str) -> str:
        program = find_program(solution, None, None, reads_input=True)
        return f"```{program.language}\n{solution.strip()}\n```" if program and "```" not in solution else solution

    def export_fields(self, problem: Problem, instructions: str) -> ExportFields:
        tests = _tests(problem)
        verl_can_judge = tests["kind"] != "assert" and not tests["checker"] and tests["language"] != "cpp"
        verification_info = None
        if tests["kind"] == "stdio" and not tests["checker"]:
            cases = [case | {"type": "stdin_stdout"} for case in tests["cases"]]
            verification_info = {"language": tests["language"] or "python", "test_cases": cases}
        return ExportFields(
            solution=None,
            ground_truth=for_verl(read_tests(tests)),
            verl_scorer="apps" if verl_can_judge else NO_VERL_SCORER,
            verification_info=verification_info,
        )


def _tests(problem: Problem) -> dict[str, Any]:
    assert problem.tests is not None
    return problem.tests


def _outputs_by_input(problem: Problem) -> dict[tuple[str, ...], list[str]]:
    return {tuple(case["input"].split()): (case["output"] or "").split() for case in _tests(problem)["cases"]}
