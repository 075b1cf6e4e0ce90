"""What `preview` prints."""

from collections.abc import Iterator
from textwrap import indent
from typing import TYPE_CHECKING

from hardset.errors import brief

if TYPE_CHECKING:
    from hardset.data.problem import Problem
    from hardset.pipeline.previewing import Preview, ShownRow

_MOST_CASES = 2


def lines(preview: "Preview", has_own_grader: bool) -> Iterator[tuple[str, str]]:
    """Give each line with its style."""
    tasks = ", ".join(f"{task or 'unreadable'} {count:,}" for task, count in preview.tasks.most_common())
    yield f"Of the first {preview.rows_read:,} rows: {tasks}.", ""
    if preview.passed_through:
        yield f"Other columns, which pass through: {', '.join(preview.passed_through)}.", ""
    for shown in preview.shown:
        yield from _row(shown, has_own_grader)
    yield "", ""
    for finding in preview.findings:
        if finding.is_almost_sure:
            yield f"Warning: {finding}. A stage would stop here, unless you pass --trust-input.", "red"
        else:
            yield f"Warning: {finding}.", "yellow"
    if not preview.findings:
        yield "Nothing in these rows suggests a misread.", "green"


def _row(shown: "ShownRow", has_own_grader: bool) -> Iterator[tuple[str, str]]:
    """Give the lines that show one row as the model and the grader see it, each with its style."""
    where, problem, fault = shown.row
    if fault:
        yield f"\n{where}: rejected as {fault.reason}", "bold red"
        yield f"  {fault.detail}", ""
        return
    yield f"\n{where}: {problem.task_kind}, id {problem.id}", "bold"
    for turn in shown.messages:
        yield f"  The model sees, as the {turn['role']}'s turn:", "dim"
        yield indent(turn["content"], "    "), ""
    if problem.images:
        yield f"    with the images {', '.join(image['path'] or 'unnamed' for image in problem.images)}", ""
    yield "  The grader has:", "dim"
    for name, text in _for_the_grader(problem, has_own_grader):
        yield indent(f"{name}: {text}", "    "), ""


def _for_the_grader(problem: "Problem", has_own_grader: bool) -> Iterator[tuple[str, str]]:
    """Give the name and the text of each thing that the grader has of the problem."""
    if tests := problem.tests:
        calls = f", calling {tests['entry_point']}" if tests["entry_point"] else ""
        yield "tests", f"{len(tests['cases']):,} of the kind {tests['kind']}{calls}"
        for case in tests["cases"][:_MOST_CASES]:
            expected = "" if case["output"] is None else f" gives {brief(repr(case['output']), 100)}"
            yield "such as", f"{brief(repr(case['input']), 200)}{expected}"
        if tests["harness"]:
            yield "beside them", brief(repr(tests["harness"]), 300)
    else:
        yield "gold", problem.answer or "none"
    for name, texts in (("also right", problem.other_answers), ("options", problem.option_texts)):
        if texts:
            yield name, " | ".join(texts)
    if problem.solution:
        yield "reference solution", brief(problem.solution, 200)
    if has_own_grader or problem.is_of_own_task:
        yield from ((name, brief(repr(value), 200)) for name, value in problem.extra.items())
