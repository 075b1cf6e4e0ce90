"""The grade stage: a verdict on each row's response."""

from collections import Counter
from dataclasses import replace
from itertools import islice

from hardset.curate.read.columns import as_text
from hardset.curate.settings import GradeSettings
from hardset.curate.source import Source
from hardset.curate.stages.grade import GradeFigures
from hardset.data.folder import Output
from hardset.data.problem import Row
from hardset.errors import HardsetError, RowError
from hardset.progress import track
from hardset.rollout.session import Session
from hardset.verify.idle_workers import in_parallel
from hardset.verify.verdict import Grade

_MOST_FAILED = 0.1


def grade(source: Source, out: Output, session: Session, settings: GradeSettings) -> GradeFigures:
    """Grade each row's response, and keep every row with its verdict."""
    names = {name.strip().lower(): name for name in source.extra.names}
    column = names.get(settings.response_column.lower())
    is_reference = settings.response_column == "solution"
    if column is None and not is_reference:
        raise HardsetError(
            f"{source.input.name} has no column '{settings.response_column}'; its other columns are "
            f"{', '.join(source.extra.names) or 'none'}. Name one with --response-column"
        )
    grader = session.grader
    failures: list[str] = []

    def graded(row: Row) -> Grade:
        problem, fault = row
        if fault:  # even a row that cannot be read is kept
            return Grade("ungradable", fault.detail)
        response = problem.solution if is_reference else problem.extra.get(column or "")
        if isinstance(response, list):  # a chat's messages, or several samples
            if not (response and isinstance(response[-1], dict) and "content" in response[-1]):
                raise HardsetError(f"the column '{column}' holds lists; give each response a row of its own")
            response = response[-1]["content"]
        try:
            return grader.grade(as_text(response) or "", problem, settings.partial_credit)
        except RowError as error:
            failures.append(error.detail)
            return Grade("ungradable", error.detail)

    verdicts: Counter[str] = Counter()
    rows = iter(source)
    with track("grade", source.count) as meter:
        while batch := list(islice(rows, 64 * grader.workers)):
            for (problem, _), found in zip(batch, in_parallel(graded, batch, grader.workers), strict=True):
                problem = replace(problem, passed=found.passed, verdict=found.verdict)
                out.keep(problem, reward=found.reward, verdict_detail=found.detail)
                verdicts[found.verdict] += 1
            meter.done += len(batch)
            tolerated = min(max(2, _MOST_FAILED * meter.done), source.count - 1)
            if len(failures) > tolerated:
                raise HardsetError(f"the grader failed on {len(failures):,} of {meter.done:,} rows: {failures[0]}")
    if failures:
        out.notes.append(f"Warning: the grader failed on {len(failures):,} rows, which are ungradable: {failures[0]}.")
    return GradeFigures(verdicts=dict(verdicts.most_common()))
