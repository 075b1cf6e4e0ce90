"""Counts from imported rollouts, which are graded and stored a batch of problems at a time."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from hardset.data.problem import Row
from hardset.difficulty.tally import Tally
from hardset.ingest.attempts import Attempt
from hardset.ingest.disk_rollouts import MISSING, RolloutsOnDisk
from hardset.ingest.grading import Graded, Importer
from hardset.ingest.joining import Joined, as_a_reject
from hardset.ingest.scores import ScoreChecker
from hardset.ingest.settings import IngestSettings
from hardset.ingest.source import ImportedSource
from hardset.ingest.stages.ingest import IngestFigures
from hardset.ingest.writing import CountsWriter
from hardset.progress import counted
from hardset.rollout.session import Session

_BATCH_ROLLOUTS, _BATCH_CHARACTERS = 4000, 32_000_000


class _RowWithAttempts(NamedTuple):
    """This holds a row of the stage, and the rollouts that were imported for it."""

    row: Row
    numbers: list[int]
    """The numbers of the import's problems that are this row."""
    attempts: list[Attempt]

    @property
    def can_be_graded(self) -> bool:
        return bool(self.attempts) and not self.row.fault


def from_rollouts(
    source: ImportedSource, joined: Joined, writer: CountsWriter, session: Session, settings: IngestSettings
) -> IngestFigures:
    """Grade the imported rollouts, and write each problem with its counts."""
    dump, fates, unanswered = source.dump, Counter[str](), 0
    assert session.policy
    importer = Importer(session.policy.label, session.grader, session.store)
    with closing(RolloutsOnDisk(dump, writer.out.scratch)) as rollouts:
        column = next(filter(None, (layout.score for layout in dump.layouts)), "score")
        scores = ScoreChecker(column, settings.pass_score, rollouts.highest_score, writer.out)
        counted_already: set[int] = set()  # copies of a problem share its rollouts
        rows = counted("ingest (grading)", joined.rows(), source.count)
        for batch in _in_batches(_RowWithAttempts(row, numbers, rollouts.of(numbers)) for row, numbers in rows):
            results = iter(importer.graded([(item.row.problem, item.attempts) for item in batch if item.can_be_graded]))
            for item in batch:
                problem = item.row.problem
                result = next(results) if item.can_be_graded else item.row.fault
                attempts = item.attempts if counted_already.isdisjoint(item.numbers) else []
                counted_already.update(item.numbers)
                fates["counted" if isinstance(result, Graded) else "of dropped problems"] += len(attempts)
                if not isinstance(result, Graded):
                    writer.without_counts(Row(problem, result))
                    continue
                if attempts:
                    scores.add(problem, attempts, result.grades)
                    unanswered += sum(grade.verdict in ("no_answer", "no_code") for grade in result.grades)
                knows_endings = any(each.knows_its_ending for each in item.attempts)
                writer.with_counts(problem, Tally.of(problem, result.grades), result.key, None, knows_endings)
        for row, number in joined.left_over():
            fates["unmatched"] += rollouts.count(number)
            writer.add_reject(row)
        for text, error in rollouts.unread():
            writer.add_reject(Row(as_a_reject(text), error))
    fates += rollouts.passed_over  # adding counters also leaves out the counts of 0
    writer.out.notes.extend(_warnings(fates, unanswered, writer.rows["counted"], source.has_own_grader))
    if any(layout.score for layout in dump.layouts) and not scores.figures():
        writer.out.notes.append(f"'{column}' has no number for any one rollout, so it is not compared with the grader.")
    return IngestFigures(imported=dict(fates), scores=scores.figures())


def _warnings(fates: Counter[str], unanswered: int, problems: int, has_own_grader: bool) -> Iterator[str]:
    """Say what suggests that the rollouts were misread."""
    if 2 * unanswered > fates["counted"]:
        yield (
            f"Warning: {unanswered:,} of the {fates['counted']:,} rollouts hold no answer outside their thinking, and "
            "count as wrong. `hardset show` prints some; --response-column takes another column."
        )
    if 50 * fates[MISSING] > fates["counted"]:
        yield (
            f"Warning: {fates[MISSING]:,} rollouts have no text, or their requests failed, and they do not count. If "
            "those were the longest, the pass rates are too high."
        )
    if has_own_grader and fates["counted"] == problems > 1:
        yield "Every problem has one rollout. If a column such as a length parts them, name it in --rollout-columns."


def _in_batches(rows: Iterator[_RowWithAttempts]) -> Iterator[list[_RowWithAttempts]]:
    """Give the rows in batches, each with a bounded number of rollouts and of characters."""
    batch, rollouts, characters = [], 0, 0
    for item in rows:
        batch.append(item)
        rollouts += max(len(item.attempts), 10)
        characters += sum(len(each.sample.text) + len(each.sample.reasoning) for each in item.attempts)
        if rollouts >= _BATCH_ROLLOUTS or characters >= _BATCH_CHARACTERS:
            yield batch
            batch, rollouts, characters = [], 0, 0
    yield batch
