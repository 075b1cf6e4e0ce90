"""The first rows of an input exactly as a model and the grader would see them. No model is asked."""

from collections import Counter
from contextlib import closing
from typing import NamedTuple

from hardset.curate.checks.findings import Finding
from hardset.curate.checks.reading import SAMPLE_ROWS, findings_in
from hardset.curate.settings import PreviewSettings
from hardset.curate.source import LocatedRow, Source
from hardset.pipeline.stages import STAGES
from hardset.rollout.prompts import Messages, columns_used, messages_for
from hardset.tasks.grader import BuiltInGrader


class ShownRow(NamedTuple):
    row: LocatedRow
    messages: Messages
    """The messages that a model would be sent. There are none if the row cannot be read."""


class Preview(NamedTuple):
    rows_read: int
    tasks: Counter[str | None]
    passed_through: list[str]
    shown: list[ShownRow]
    findings: list[Finding]


def preview(input: str, settings: PreviewSettings) -> Preview:
    """Show the input's first rows. Only those are read, so the size of a file makes no difference."""
    limit = max(settings.limit or SAMPLE_ROWS, settings.rows)
    source = Source(input, settings.model_copy(update={"limit": limit}), stages=STAGES)
    rows, templates = list(source.located()), settings.templates
    with closing(BuiltInGrader(settings)) as grader:
        findings = findings_in(source, None if settings.grader else grader, columns_used(templates))
    return Preview(
        rows_read=len(rows),
        tasks=Counter(None if row.fault else row.problem.task_kind for row in rows),
        passed_through=source.extra.names,
        shown=[
            ShownRow(row, [] if row.fault else messages_for(row.problem, templates))
            for row in _varied(rows, settings.rows)
        ],
        findings=findings,
    )


def _varied(rows: list[LocatedRow], most: int) -> list[LocatedRow]:
    """Choose the first row of each task and of each fault before a second of any."""
    seen: Counter[str | None] = Counter()
    turns = []
    for place, row in enumerate(rows):
        kind = row.fault.reason if row.fault else row.problem.task_kind
        turns.append((seen[kind], place))
        seen[kind] += 1
    chosen = [place for _, place in sorted(turns)[:most]]
    return [rows[place] for place in sorted(chosen)]
