"""The grade stage: a verdict on each row's response."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

from hardset.curate.columns import as_text
from hardset.curate.settings import GradeSettings
from hardset.curate.source import Row, Source
from hardset.data.folder import Output
from hardset.errors import HardsetError
from hardset.progress import counted
from hardset.rollout.session import Session
from hardset.verify.pool import MAX_WORKERS


def grade(source: Source, out: Output, session: Session, settings: GradeSettings) -> None:
    names = {name.strip().lower(): name for name in source.extra.names}
    column = names.get(settings.response_column.lower())
    if column is None:
        raise HardsetError(
            f"{source.input.name} has no column '{settings.response_column}'; its other columns are "
            f"{', '.join(source.extra.names) or 'none'}. Name one with --response-column"
        )
    grader = session.grader

    def graded(row: Row) -> Row:
        problem, fault = row
        if fault:
            return row
        found = grader.grade(as_text(problem.extra.get(column)) or "", problem)
        return replace(problem, passed=found.passed, verdict=found.verdict), None

    verdicts: Counter[str | None] = Counter()
    rows = counted("grade", source, source.count)
    with ThreadPoolExecutor(MAX_WORKERS) as threads:
        while batch := list(islice(rows, 256)):
            for problem, fault in threads.map(graded, batch):
                out.put(problem, fault)
                verdicts[problem.verdict] += 1
    out.stats["verdicts"] = {verdict: count for verdict, count in verdicts.most_common() if verdict}
