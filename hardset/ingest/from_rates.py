"""Counts from bare rates, which are taken at their word."""

from collections import defaultdict

from hardset.curate.read.names import value_at
from hardset.data.problem import Row
from hardset.difficulty.tally import Tally
from hardset.errors import RowError
from hardset.ingest import rates
from hardset.ingest.joining import Joined
from hardset.ingest.settings import IngestSettings
from hardset.ingest.source import ImportedSource
from hardset.ingest.stages.ingest import IngestFigures
from hardset.ingest.writing import CountsWriter
from hardset.progress import counted


def from_rates(source: ImportedSource, joined: Joined, writer: CountsWriter, settings: IngestSettings) -> IngestFigures:
    """Write each problem with the counts that its reported rates stand for."""
    column, cells = settings.counts_column or "", _cells(source, settings)
    scale = rates.scale_of(
        [cell for own in cells.values() for cell in own if isinstance(cell, rates.Cell)],
        column,
        bool(settings.successes_column),
    )
    uneven = 0
    for row, numbers in counted("ingest", joined.rows(), source.count):
        problem = row.problem
        own = [cell for number in numbers for cell in cells.get(number, ())]
        # A rate was judged against the gold that the input had, so a corrected gold leaves it behind.
        if row.fault or not own or problem.answer != problem.answer_before_review:
            writer.without_counts(row)
            continue
        try:
            found = [_reported(cell, scale) for cell in own]
        except RowError as error:
            writer.without_counts(Row(problem, error))
            continue
        tally = Tally.of(problem)
        tally.rollouts, tally.successes = sum(each.rollouts for each in found), sum(each.successes for each in found)
        rate = sum(each.pass_rate * each.rollouts for each in found) / tally.rollouts
        uneven += abs(rate - tally.successes / tally.rollouts) > 1e-9
        writer.with_counts(problem, tally, None, rate, knows_endings=False)
    for row, _ in joined.left_over():
        writer.add_reject(row)
    if scale != "rates" and settings.pass_rate_column:
        writer.out.notes.append(f"'{column}' goes above 1, and was read as {scale}.")
    if 10 * uneven > writer.rows["counted"]:
        writer.out.notes.append(
            f"Warning: {uneven:,} rates are no whole number of successes in the rollouts given. Check --rollouts, on "
            "which the counts and intervals rest."
        )
    return IngestFigures(imported={})


def _reported(cell: rates.Cell | RowError, scale: str) -> rates.Reported:
    if isinstance(cell, RowError):
        raise cell
    return rates.reported(cell, scale)


def _cells(source: ImportedSource, settings: IngestSettings) -> dict[int, list[rates.Cell | RowError]]:
    """Return the rates that count, for each of the import's problems."""
    found: dict[int, list[rates.Cell | RowError]] = defaultdict(list)
    for number, layout, where, record, passed_over_as in source.dump.rows():
        rollouts = settings.rollouts or value_at(record, layout.rollouts or "")
        try:
            if not passed_over_as and (cell := rates.read_cell(value_at(record, layout.rate or ""), rollouts)):
                found[number].append(cell)
        except RowError as error:
            found[number].append(RowError(error.reason, f"{where}: {error.detail}"))
    return found
