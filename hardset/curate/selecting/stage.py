"""The select stage. It decides on the few columns that the rules name, and then copies whole rows as Arrow."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

import polars as pl
import pyarrow as pa

from hardset.curate.selecting import remarks
from hardset.curate.selecting.choosing import Choice, choose, details
from hardset.curate.selecting.evaluating import Rules, evaluated, lineage_of
from hardset.curate.selecting.expression import Columns
from hardset.curate.selecting.models import with_model_columns
from hardset.curate.selecting.rows import StoredRows, stored_rows
from hardset.curate.selecting.settings import SelectSettings
from hardset.curate.source import Source
from hardset.curate.stages.select import PhaseSizes, QuotaFigures, SelectFigures
from hardset.data.folder import Output
from hardset.data.problem import Row
from hardset.data.schema import SCHEMA
from hardset.data.step import as_problem
from hardset.errors import HardsetError, RowError
from hardset.progress import track
from hardset.rollout.session import Session

_MOST_QUOTAS_RECORDED = 40
_MOST_UNDER_WAY = 12
"""The most tasks that may wait to be written, each with a row group in memory."""


def select(source: Source, out: Output, session: Session, settings: SelectSettings) -> SelectFigures:
    """Keep the rows that the rules choose, and reject each of the others with the rule that dropped it."""
    rows = stored_rows(source, out)
    if not rows.count:
        return SelectFigures()
    scan = with_model_columns(rows.scan(), filter(None, (settings.where, settings.by, settings.per)))
    inputs = [source.input, *(each.input for each in source.input.mixed)]
    read_as = {theirs: ours for each in inputs for ours, theirs in each.columns.items() if ours in SCHEMA.names}
    columns = Columns(scan.collect_schema(), read_as)
    rules = Rules.of(settings, columns)
    lines = lineage_of(scan, rules, settings)
    if not lines["is_judged"].any():
        raise HardsetError("every row of the input is held out, so the rules judge none; pass --held-out select")
    judged = evaluated(scan, lines, rules)
    choice = choose(lines, judged, settings)
    notes = [
        *remarks.on_columns(rules, columns),
        *(remarks.on_values(scan, rules.where, columns) if rules.where else ()),
        *remarks.on_nulls(choice.fates, columns),
        *remarks.on_amounts(choice, settings, judged["value"].unique().to_list() if rules.per else []),
    ]
    _fail_if_none_is_chosen(choice.fates, settings, notes)
    phases = _phase_sizes(choice.fates)
    out.notes += [*notes, *remarks.on_lineage(choice.fates)]
    if phases:
        out.notes += remarks.on_phases(phases.before, phases.after)
    _copy(rows, choice.fates, out, settings)
    return _figures(choice, phases)


def _fail_if_none_is_chosen(fates: pl.DataFrame, settings: SelectSettings, notes: Sequence[str]) -> None:
    """Raise HardsetError if the rules keep none of the rows that they judge.

    Held-out rows alone are no result, and writing every other row as a reject would help nobody.
    """
    if not (fates["is_judged"] & fates["reason"].is_null()).any():
        judged = fates.filter("is_judged")
        first = details(judged.head(1), settings)[0]
        advice = " ".join(notes) or "Loosen the rules."
        raise HardsetError(f"none of the {judged.height:,} rows is selected (for the first, {first}). {advice}")


def _copy(rows: StoredRows, fates: pl.DataFrame, out: Output, settings: SelectSettings) -> None:
    """Write each row where it belongs. The kept and the rejected have a thread each."""

    def keep(table: pa.Table, is_kept: pa.Array) -> None:
        out.keep_table(table.filter(is_kept))

    def reject(table: pa.Table, own: pl.DataFrame) -> None:
        is_dropped = own["reason"].is_not_null()
        if (dropped := own.filter(is_dropped)).height:
            reasons, why = (_as_arrow(each) for each in (dropped["reason"], details(dropped, settings)))
            out.reject_table(table.filter(is_dropped.to_arrow()), reasons, why)

    reviewed = pl.Series(list(out.review.ids), dtype=pl.String)
    under_way: list[Future[None]] = []
    with track("select", rows.count) as meter, ThreadPoolExecutor(1) as keeper, ThreadPoolExecutor(1) as rejecter:
        for table in rows.tables():
            own = fates.slice(meter.done, table.num_rows)
            under_way += [keeper.submit(keep, table, own["reason"].is_null().to_arrow())]
            under_way += [rejecter.submit(reject, table, own)]
            if reviewed.len():
                _tell_the_review(table, own.with_columns(is_reviewed=pl.col("id").is_in(reviewed.implode())), out)
            meter.done += table.num_rows
            while len(under_way) > _MOST_UNDER_WAY:
                under_way.pop(0).result()
        for each in under_way:
            each.result()


def _tell_the_review(table: pa.Table, fates: pl.DataFrame, out: Output) -> None:
    """Tell the review what became of the rows that it has decisions on.

    No decision overrules a rule, but a row that a person wanted and a rule dropped is to be counted.
    """
    rows = table.filter(fates["is_reviewed"].to_arrow()).to_pylist()
    for row, reason in zip(rows, fates.filter("is_reviewed")["reason"], strict=True):
        out.review.written(Row(as_problem(row), RowError(reason, "") if reason else None))


def _as_arrow(texts: pl.Series) -> pa.Array:
    return texts.cast(pl.String).to_arrow().cast(pa.string())


def _phase_sizes(fates: pl.DataFrame) -> PhaseSizes | None:
    """Count the problems of each phase as `curriculum` does, if the rows have phases."""
    if fates["phase"].null_count() == fates.height:
        return None

    def sizes(rows: pl.DataFrame) -> list[int]:
        phases = rows.filter(~pl.col("is_guided") & ~pl.col("is_held_out"))["phase"].fill_null(0)
        return [int((phases >= phase).sum()) for phase in range(max(phases.unique(), default=0) + 1)]

    return PhaseSizes(before=sizes(fates), after=sizes(fates.filter(pl.col("reason").is_null())))


def _figures(choice: Choice, phases: PhaseSizes | None) -> SelectFigures:
    kept = choice.fates.select("is_judged", "is_spared", "follows", "value").filter(choice.fates["reason"].is_null())
    kept_by_value = dict(kept.filter("is_judged")["value"].value_counts().iter_rows()) if choice.quotas else {}
    quotas = {
        value: QuotaFigures(quota=fill.quota, available=fill.available, rows=kept_by_value.get(value, 0))
        for value, fill in islice(choice.quotas.items(), _MOST_QUOTAS_RECORDED)
    }
    return SelectFigures(
        quotas=quotas or None,
        more_quotas=len(choice.quotas) - len(quotas) or None,
        phases=phases,
        held_out=int(kept["is_spared"].sum()) or None,
        guided=int(kept["follows"].sum()) or None,
    )
