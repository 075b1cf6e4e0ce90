"""Any input, as a stream of problems."""

import logging
from collections.abc import Collection, Iterator, Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import islice, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from hardset.curate.read import columns
from hardset.curate.read.arrow_files import hub_provenance, open_benchmark, open_hub
from hardset.curate.read.layouts import DamagedGold, Layout
from hardset.curate.read.locate import find_files, is_hub_name, open_files, warn_of_left_out
from hardset.curate.read.recognition import recognise
from hardset.curate.read.tables import Table, Unreadable
from hardset.curate.settings import BENCHMARKS, Reading, array_job
from hardset.data.digest import digest
from hardset.data.manifest import Input, Manifest, MixedSource
from hardset.data.problem import COLUMNS, Problem, Row
from hardset.data.review import Review
from hardset.data.schema import WORKED, displaced
from hardset.data.shards import size_of
from hardset.errors import HardsetError, RowError, brief

if TYPE_CHECKING:
    from hardset.curate.stage import AnyStage

log = logging.getLogger("hardset")
_RESERVED = {*COLUMNS, WORKED}
_SAMPLE_BYTES = 1 << 20
_FEWEST_SAMPLED = 10


class LocatedRow(NamedTuple):
    """A LocatedRow is a row together with its place in the input."""

    where: str
    """The row's place, such as "a.jsonl line 7"."""
    problem: Problem
    fault: RowError | None


class Sample(NamedTuple):
    """A Sample holds some rows of one layout, to check how they were read."""

    name: str
    layout: Layout
    rows: list[Row]
    records: list[dict[str, Any]]
    """The same rows as the file has them."""


class _SampledRecord(NamedTuple):
    layout: Layout
    place: str
    record: dict[str, Any] | Unreadable


class Source:
    """A Source is an input's rows, which can be iterated any number of times.

    A row that cannot be read comes with its reason, in its place.
    """

    manifest: Manifest | None = None
    shown_later: Collection[str] = ()
    """In a recipe, the input's columns that any stage's prompt shows."""
    review = Review()
    """A person's decisions, which are applied to each row as it is read."""
    sampled_from: "Source | None" = None
    """In a plan, the input that these rows are a sample of."""

    def __init__(
        self,
        name: str,
        settings: Reading,
        needs: Collection[str] = ("question", "answer"),
        is_benchmark: bool = False,
        settles_golds: bool = True,
        stages: Mapping[str, "AnyStage"] | None = None,
        keeps_added_columns: bool = False,
    ) -> None:
        """Open the input, and work out the layout of each of its files.

        If it is the output of one of `stages`, the columns that only that stage's rows have are left out.
        Without `settles_golds`, a multiple-choice gold that may be an index is left as it is.
        """
        self._stages = stages or {}
        self.files: list[Path] = []
        self.left_out: dict[str, str] = {}
        self._name, self._settings, self._is_benchmark = name, settings, is_benchmark
        tables = self._all_tables = self._open(name, settings, is_benchmark)
        warn_of_left_out(self.left_out, name)
        if not any(table.rows for table in tables):
            raise HardsetError(f"{name} has no rows")
        self._needs_question = "question" in needs
        made_by = self._stages.get(self.manifest.stage) if self.manifest else None
        if made_by and not keeps_added_columns:
            for column in made_by.added_columns():  # they are made afresh each time, so no later stage carries them
                for table in tables:
                    table.types.pop(column.name, None)
        layouts = [recognise(table, settings, needs, settles_golds) for table in tables if table.rows]
        if self.manifest and not (made_by and made_by.scores_trained_model):  # those counts are another model's
            policy = self.manifest.policy
            layouts = [
                each if "model_counts" in each.columns else replace(each, measured_by=policy) for each in layouts
            ]
        if any(each.native and each.table.types.get("model_counts") == pa.string() for each in layouts):
            log.warning("%s has model_counts as text, which is kept only where it is JSON", name)
        self._read_as(layouts, Reading() if is_benchmark else settings)
        for line in self.described():
            log.info("%s", line)

    def _read_as(self, layouts: list[Layout], settings: Reading) -> None:
        """Settle the columns that pass through and, for a job of an array, the rows that are its own."""
        self._layouts = layouts
        self.count = sum(layout.table.rows for layout in layouts)
        self.has_own_grader = any(layout.has_own_grader for layout in layouts)
        self._names: dict[str, str] = {}
        self._types = self._pass_through()
        self._mixed = {name for name, kind in self._types.items() if kind == columns.MIXED}
        self.extra = pa.schema([(name, columns.settled(kind)) for name, kind in self._types.items()])
        self._range = range(self.count)
        if job := array_job(settings):
            start = self._edge(self.count * job.number // job.of)
            stop = self._edge(self.count * (job.number + 1) // job.of)
            self._range = range(start, stop)
            self.count = len(self._range)

    def whole(self) -> "Source":
        """Return the input that these rows are a part of, as for a job of an array. That may be this one itself."""
        rows = sum(layout.table.rows for layout in self._layouts)
        if self.sampled_from or self.count == rows:
            return self.sampled_from or self
        whole = copy(self)
        whole.count, whole._range = rows, range(rows)
        return whole

    @property
    def mixed(self) -> list[MixedSource]:
        """Return the sources that its rows were first read from, if they are a mix."""
        return self.manifest.mixed if self.manifest else []

    @cached_property
    def input(self) -> Input:
        """Return what the manifest says of the input. This reads every file through."""
        return Input(
            name=self._name,
            sources=[layout.table.name for layout in self._layouts],
            fingerprint=digest([[table.fingerprint(), table.rows] for table in self._all_tables])[:32],
            columns={} if self._layouts[0].native else self._layouts[0].columns,
            left_out=self.left_out,
            **({} if self.files or self._is_benchmark else hub_provenance(self._name, self._settings)),
        )

    def fingerprint_now(self) -> None:
        """Hash its files before the work, which may take days, and during which they may change."""
        for table in self._all_tables:
            table.fingerprint()

    @property
    def is_as_written(self) -> bool:
        """Say whether the input is a stage's output that nobody has edited since."""
        hashes = {shard.sha256 for shard in self.manifest.shards} if self.manifest else set()
        return all(table.fingerprint() in hashes for table in self._all_tables)

    @property
    def is_raw(self) -> bool:
        """Say whether any of the rows are not hardset's own."""
        return not all(layout.native for layout in self._layouts)

    def columns_as_stored(self) -> dict[str, str] | None:
        """Say which column of its files each of its own is, if the files can be read as they are, with no row checked.

        That holds for the whole output of a stage, in today's format, that nobody has edited or amended since.
        """
        if self.is_raw or not self.is_as_written or self.review.has_new_decisions:
            return None
        if self._settings.task or self._settings.limit:
            return None
        first = self._layouts[0]
        if "task_kind" not in first.columns or any(each.table.types != first.table.types for each in self._layouts):
            return None
        return first.columns | {self._names[column]: column for column in first.unused()}

    def described(self) -> list[str]:
        """Say which columns were taken for what, with a line for each layout."""
        firsts = {str(layout.columns): layout for layout in reversed(self._layouts) if not layout.native}
        return [f"{layout.table.name}: {layout.described()}" for layout in reversed(firsts.values())]

    def samples(self, rows: int) -> Iterator[Sample]:
        """Give about so many rows for each layout that is not hardset's own, spread evenly over its files."""
        by_layout: dict[str, list[Layout]] = {}
        for layout in (each for each in self._layouts if not each.native):
            by_layout.setdefault(f"{layout.source_name} {layout.columns}", []).append(layout)
        for layouts in by_layout.values():
            name = layouts[0].table.name if len(layouts) == 1 else layouts[0].source_name or self._name
            sample = Sample(name, layouts[0], [], [])
            for layout, place, record in _spread_over(layouts, rows):
                passed = {column: self._names[column] for column in layout.unused()}
                sample.rows.append(self._row(layout, f"{layout.table.name} {place}", record, passed))
                sample.records.append(record if isinstance(record, dict) else {})
            yield sample

    def _open(self, name: str, settings: Reading, is_benchmark: bool) -> list[Table]:
        if is_benchmark and (name in BENCHMARKS or is_hub_name(name)):
            return [open_benchmark(name, settings)]
        if is_hub_name(name):
            return [open_hub(name, settings)]
        self.files, self.manifest, self.left_out = find_files(
            name, None if is_benchmark else settings.split, self._stages
        )
        return list(open_files(self.files, settings))

    def __iter__(self) -> Iterator[Row]:
        return (self.review.read(row) for _, row in self._between(self._range.start, self._range.stop))

    def located(self) -> Iterator[LocatedRow]:
        rows = self._between(self._range.start, self._range.stop)
        return (LocatedRow(where, *self.review.read(row)) for where, row in rows)

    def _between(self, start: int, stop: int) -> Iterator[tuple[str, Row]]:
        for layout in self._layouts:
            if start < layout.table.rows and stop > 0:
                passed = {column: self._names[column] for column in layout.unused()}
                for place, record in islice(layout.table.records(), max(start, 0), stop):
                    where = f"{layout.table.name} {place}"
                    yield where, self._row(layout, where, record, passed)
            start, stop = start - layout.table.rows, stop - layout.table.rows

    def _edge(self, place: int) -> int:
        """Return the first place, from this one on, that does not part a problem from its rewrites or guided copies."""
        if not 0 < place < self.count:
            return place
        families = (row.problem.family_id for _, row in self._between(place - 1, self.count))
        last = next(families)
        return place + sum(1 for _ in takewhile(last.__eq__, families))

    def _row(self, layout: Layout, where: str, record: dict[str, Any] | Unreadable, passed: dict[str, str]) -> Row:
        if isinstance(record, Unreadable):
            return Row(_unread(layout, record.text, {}), RowError("unreadable", f"{where} {record.why}"))
        extra = {name: self._value(name, record.get(column)) for column, name in passed.items()}
        try:
            problem = layout.problem(record, extra)
        except RowError as error:
            text = str(record.get(layout.columns.get("question", "")))
            problem = error.problem if isinstance(error, DamagedGold) else _unread(layout, text, extra)
            return Row(problem, RowError(error.reason, f"{where}: {error.detail}"))
        if problem.question or problem.images or not self._needs_question:
            return Row(problem)
        is_made_of_columns = problem.is_of_own_task and (layout.native or "question" not in layout.columns)
        return Row(problem, None if is_made_of_columns else RowError("no_question", f"{where} has no question"))

    @property
    def lacks_questions(self) -> bool:
        """Say whether the rows may have no question, and leave it to a prompt to make one of their columns."""
        return self.has_own_grader and any(not row.problem.question and not row.fault for row in islice(self, 50))

    def problems(self) -> Iterator[Problem]:
        """Give the problems of the rows that could be read."""
        return (problem for problem, fault in self if not fault)

    def _pass_through(self) -> dict[str, pa.DataType]:
        """Name each column that passes through, apart from hardset's own names, and return the types by those names."""
        unused = [(column, layout.table.types[column]) for layout in self._layouts for column in layout.unused()]
        taken = {*_RESERVED, *(column for column, _ in unused)}
        types: dict[str, pa.DataType] = {}
        for column, kind in unused:
            name = self._names[column] = displaced(column, taken) if column in _RESERVED else column
            types[name] = columns.merge(types.get(name, pa.null()), kind)
        return types

    def _value(self, name: str, value: Any) -> Any:
        return columns.as_text(value) if name in self._mixed else value


def _spread_over(layouts: list[Layout], rows: int) -> list[_SampledRecord]:
    """Take about so many records at even steps, or fewer at longer steps if they are large."""
    step = max(sum(layout.table.rows for layout in layouts) // rows, 1)
    records = (
        _SampledRecord(layout, place, record) for layout in layouts for place, record in layout.table.every(step)
    )
    taken, size, thinning = [], 0, 1
    for number, found in enumerate(records):
        if number % thinning == 0:
            taken.append(found)
            size += size_of(found.record)
            if size > _SAMPLE_BYTES and len(taken) >= 2 * _FEWEST_SAMPLED:
                taken, size, thinning = taken[::2], size // 2, 2 * thinning
    return taken


def _unread(layout: Layout, text: str, extra: dict[str, Any]) -> Problem:
    """Return what can be kept of a row that is no problem, so that its owner can find it."""
    return Problem.new(brief(text, 1000), "", source=layout.source, extra=extra)
