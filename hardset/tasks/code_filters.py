"""Filters for code problems."""

import re
from dataclasses import replace
from typing import Any

from hardset.data.problem import Problem, Row
from hardset.errors import RowError, brief
from hardset.tasks.base import Grader

MOST_REFERENCES = 8
_GIVE = r"(?:print|output|return|display|report)"
_ANSWERS = r"(?:answers?|solutions?|ways?|options?|variants?)"
_CHOOSE = r"(?:pick|choose|select|use|take|give|provide|submit|find|write)"
_RIGHT = r"(?:such|valid|possible|correct|suitable|optimal)"
_NOT_DENIED = r"(?<!not )(?<!n't )(?<!never )"
_THING = (
    r"(?:list|array|sequence|permutation|string|matrix|grid|table|tree|graph|path|route|cycle|set|subset|pair|triple"
    r"|order(?:ing)?|arrangement|assignment|colou?ring|partition|construction|configuration|example|integer|number)"
)
_SEVERAL_RESULTS = (
    r"\b(?:multiple|several|many|more than one) (?:\w+ ){0,2}?"
    rf"(?:{_ANSWERS}|outputs?|results?|such\b|of them\b|(?:correct|valid|optimal|possible|suitable) {_THING})"
)
_WILL_DO = r"(?:will do|is (?:fine|accepted|acceptable)|works)"
_ALLOWS_ANY = (
    # "print any of them"
    rf"{_NOT_DENIED}\b{_GIVE}(?: out)? any(?:one| one)?(?: of (?:them|these|those|such)\b| ?[.)]|\Z)",
    # "find any valid order"
    rf"{_NOT_DENIED}\b(?:{_GIVE}|find) any {_RIGHT} ",
    # "print any answer"
    rf"{_NOT_DENIED}\b{_GIVE} any {_ANSWERS}",
    # "Output any list of n integers", but not "do not need to print any number"
    rf"(?:^|(?<=[.,:] )|\b(?:may|can|should|just|and) ){_GIVE} (?:any(?: one)?|an arbitrary) (?:\w+ )?{_THING}\b",
    # "if there are several shortest paths, print any"
    rf"\b(?:multiple|several|many|more than one)\b[^.]{{0,150}}(?<!not)(?<!n't) {_GIVE} any\b(?! letter| extra)",
    # "if there are multiple such permutations, you can pick any of them"
    rf"\bif\b[^.]{{0,40}}{_SEVERAL_RESULTS}[^.]{{0,120}}"
    rf"(?:(?<!not)(?<!n't) {_CHOOSE} (?:any|either|whichever)\b|\bany(?: one)?(?: of them)? {_WILL_DO})",
    # "if there are many solutions, print one of them"
    rf"{_SEVERAL_RESULTS}[^.]{{0,120}}\b(?:{_GIVE} (?:one of them|whichever)\b|any will do)",
    # "print one possible arrangement", or "print one of the optimal routes"
    rf"\b{_GIVE} one (?:of the )?{_RIGHT} (?:{_THING}|{_ANSWERS})",
    # "any valid permutation is accepted", but not "any answer within 1e-6 is accepted"
    rf"\bany (?:{_RIGHT} \w+|{_THING} (?:that satisfies|satisfying) [^.]{{1,60}}) (?:is|will be) accepted(?! by)",
    # "you do not have to minimize the number of moves"
    r"\b(?:do not|don't|not) (?:have|need|required) to (?:minimi[sz]e|maximi[sz]e)\b",
    # "it does not matter which one you print"
    rf"\b(?:not|n't) matter which\b[^.]{{0,30}}\byou {_GIVE}\b",
    # "any valid answer will be accepted"
    r"\bany (?:one )?(?:of them|\w{1,20} (?:answer|solution|one|output)) (?:will be|is|would be) "
    r"(?:accepted|acceptable|considered correct)",
    # "print the pairs in any order"
    rf"\b(?:{_GIVE}|printed)\b(?:(?!\b(?:if|can|may|when|number)\b)[^.]){{0,80}}\bin (?:any|arbitrary) order",
)
_ANY_OUTPUT = re.compile("|".join(_ALLOWS_ANY), re.IGNORECASE | re.MULTILINE)
_ASSERT = re.compile(r"^[ \t]*assert\b.*", re.MULTILINE)
_EXPECTS_ONE_VALUE = re.compile(r"\s*assert candidate\(.*\) == [^a-z]")  # assert candidate(n = 2) == [0, 1]
_SAYS_INTERACTIVE = r"\bthis (?:is an|problem is) interactive\b"  # "This is an interactive problem"
_INTERACTION_HEADING = r"^[-#* ]*interaction[-#*: ]*$"  # "## Interaction"
_INTERACTIVE = re.compile(f"{_SAYS_INTERACTIVE}|{_INTERACTION_HEADING}", re.IGNORECASE | re.MULTILINE)
_EXAMPLES = re.compile(r"^[-#* ]*(?:examples?|samples?(?: input)?|notes?)[-#*: \d]*$", re.IGNORECASE | re.MULTILINE)
_INLINE_IMAGE = re.compile(r"[\w,] (?:<image>|\[Image\])(?:[,.]| [a-z(])")
_GUESSABLE = 10  # characters
_ASSERTED = re.compile(r"assert .+==\s*([^=]+)")


def no_tests(problem: Problem, grader: Grader) -> str | None:
    fault = grader.check_gold(problem)
    return fault.detail if fault and fault.reason == "no_tests" else None


def ungradable(problem: Problem, grader: Grader) -> str | None:
    fault = grader.check_gold(problem)
    return fault.detail if fault and fault.reason == "ungradable" else None


def missing_figure(problem: Problem, grader: Grader) -> str | None:
    """Report a picture in the middle of a sentence, which stands for a formula. Other pictures only illustrate."""
    statement = _EXAMPLES.split(problem.question, maxsplit=1)[0]
    mark = None if problem.images else _INLINE_IMAGE.search(statement)
    if not mark:
        return None
    return f"a formula was lost: '{brief(statement[max(mark.start() - 60, 0) : mark.end() + 20])}'"


def several_outputs(problem: Problem, grader: Grader) -> str | None:
    """Report a problem that is interactive or allows several outputs, and has no checker to judge them."""
    assert problem.tests
    if problem.tests["checker"] or (problem.tests["kind"] == "assert" and not _expects_exact_values(problem.tests)):
        return None
    found = _INTERACTIVE.search(problem.question) or _ANY_OUTPUT.search(problem.question)
    return f"it says '{brief(found[0], 100)}', and has no checker" if found else None


def _expects_exact_values(tests: dict[str, Any]) -> bool:
    """Say whether every assert of the harness compares a call with one fixed value.

    A person's asserts may allow for every right result, but LeetCodeDataset's were made by running a program.
    """
    asserts = [] if tests["cases"] else _ASSERT.findall(tests["harness"] or "")
    return bool(asserts) and all(map(_EXPECTS_ONE_VALUE.match, asserts))


def constant_output(problem: Problem, grader: Grader) -> str | None:
    """Report a problem whose tests all expect the same output, so that a program that ignores its input passes."""
    assert problem.tests
    cases = problem.tests["cases"]
    if problem.tests["checker"]:
        return None
    if problem.tests["kind"] == "assert":
        asserted = [_ASSERTED.fullmatch(case["input"].strip()) for case in cases]
        outputs = [found[1] for found in asserted if found] if all(asserted) else []
    else:
        outputs = [case["output"] for case in cases]
    if len({tuple(output.split()) for output in outputs}) != 1:
        return None
    expected = _letters(outputs[0])
    if len(cases) == 1 and len(expected) > _GUESSABLE and expected not in _letters(problem.question):
        return None  # a policy has no way to find that constant but to solve the problem
    tests = "its only test expects" if len(cases) == 1 else f"all {len(cases)} of its tests expect"
    return f"{tests} '{brief(outputs[0], 60)}'"


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def with_passing_reference(problem: Problem, grader: Grader) -> Row:
    """Return the problem with the first of its reference programs that passes. An editorial in prose cannot fail."""
    failures, cause = [], None
    for program in filter(None, (problem.solution, *problem.other_solutions[: MOST_REFERENCES - 1])):
        grade = grader.grade(program, problem)
        if grade:
            return Row(replace(problem, solution=program, other_solutions=()))
        if grade.verdict == "ungradable":
            cause = grade.detail
        elif grade.verdict != "no_code":
            failures.append(grade)
    problem = replace(problem, other_solutions=())
    if cause and not failures and not grader.check_gold(problem):  # what `check_gold` finds has filters of its own
        return Row(problem, RowError("ungradable", f"its reference program cannot be judged: {brief(cause, 150)}"))
    if not failures:
        return Row(problem)
    if len(failures) == 1:
        tried = "its reference program fails"
    else:
        tried = f"{len(failures)} reference programs fail; the first"
    first = failures[0]
    return Row(problem, RowError("reference_fails", f"{tried}: {first.verdict}, {brief(first.detail, 150)}"))
