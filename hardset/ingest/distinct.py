"""An import's distinct problems. Two of its rows are of one problem only if hardset's reader makes the same of both."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa

from hardset.curate.read import columns
from hardset.curate.read.layouts import Layout
from hardset.curate.read.names import value_at
from hardset.curate.read.recognition import recognise
from hardset.curate.read.tables import Record, Table, Unreadable
from hardset.data.digest import short_digest
from hardset.data.problem import Problem
from hardset.data.spool import DiskList
from hardset.errors import HardsetError
from hardset.ingest.layouts import RolloutLayout
from hardset.ingest.settings import IngestSettings

_OFTEN = 0.1


class ProblemRecord(NamedTuple):
    """This holds what a row of the files asks, without its rollouts. Rows that are alike in that share one."""

    where: str
    record: dict[str, Any] | Unreadable
    layout: int
    """The index of the record's file among the dump's layouts."""


class _RecordGroup(NamedTuple):
    """A group holds the records that have one set of columns."""

    types: dict[str, pa.DataType]
    numbers: list[int]


class DistinctProblems:
    """This finds the distinct problems. Each is known by the number in `asked` of the first record that has it."""

    def __init__(
        self, name: str, asked: DiskList[ProblemRecord], layouts: Sequence[RolloutLayout], settings: IngestSettings
    ) -> None:
        """Group the records, and merge those of one problem. `name` is for the tables, and so the rows' source."""
        self._name, self._asked, self._layouts, self._settings = name, asked, layouts, settings
        self.first_of = array("q", range(len(asked)))
        """The number of each record's problem."""
        self.varying: list[str] = []
        """The columns that are left out, as they often differ between the rollouts of one problem."""
        self._readers: dict[int, Layout | None] = {}
        """The layout that reads each file's records as problems, or None if they cannot be read."""
        self._groups = self._by_their_columns()
        if layouts[0].has_rows_to_merge:
            self._merge()

    @property
    def numbers(self) -> list[int]:
        """Return the problems' numbers, in the order of the rows of `tables`."""
        return [number for group in self._groups for number in group.numbers]

    def tables(self) -> list[Table]:
        """Return the problems as files of problems would have them."""
        return [self._table(group) for group in self._groups if group.numbers]

    def as_read(self, number: int) -> Problem | None:
        """Return a record as a problem, or None if it cannot be read as one. It may have no gold."""
        _, record, place = self._asked[number]
        if not (reader := self._readers[place]) or isinstance(record, Unreadable):
            return None
        try:
            return reader.problem(record, {name: record.get(name) for name in reader.unused() if reader.own_task})
        except HardsetError:
            return None

    def _by_their_columns(self) -> list[_RecordGroup]:
        """Group the records by their files' columns, and find a reader for each group."""
        by_file: dict[int, list[int]] = defaultdict(list)
        for number in range(len(self._asked)):
            by_file[self._asked[number].layout].append(number)
        groups: dict[frozenset[str], _RecordGroup] = {}
        columns_of_file: dict[int, frozenset[str]] = {}
        for place, numbers in by_file.items():
            records = (self._asked[number].record for number in numbers)
            types = self._layouts[place].problem_types(each for each in records if isinstance(each, dict))
            columns_of_file[place] = frozenset(types)
            group = groups.setdefault(columns_of_file[place], _RecordGroup(types, []))
            group.types.update({name: columns.merge(group.types[name], own) for name, own in types.items()})
            group.numbers.extend(numbers)
        readers = {names: self._reader(group) for names, group in groups.items()}
        self._readers = {place: readers[names] for place, names in columns_of_file.items()}
        return list(groups.values())

    def _reader(self, group: _RecordGroup) -> Layout | None:
        try:
            return recognise(self._table(group), self._settings, needs=("question",), settles_golds=False)
        except HardsetError:  # if its own problems are wanted, opening them says why they cannot be had
            return None

    def _merge(self) -> None:
        """Keep one record for each problem, and leave out the columns that often vary within a problem.

        Rows may differ in a rollout's length, or in the instructions around one question.
        """
        firsts: dict[bytes, int] = {}
        differences: set[tuple[int, str]] = set()
        joined_by = (self._settings.join or "id").partition("=")[0].strip() if self._settings.problems else ""
        for number in self.numbers:
            record, problem = self._asked[number].record, self.as_read(number)
            if problem is None or isinstance(record, Unreadable):
                continue
            content = short_digest([problem.id, problem.answer, problem.tests, value_at(record, joined_by)])
            first = self.first_of[number] = firsts.setdefault(content, number)
            if first != number and isinstance(earlier := self._asked[first].record, dict):
                differences.update((first, name) for name in record if repr(earlier.get(name)) != repr(record[name]))
        readers = list(filter(None, self._readers.values()))
        read = {name.partition(".")[0] for each in readers for name in each.columns.values()}
        read |= {name.partition(".")[0] for each in readers if each.choices for name in each.choices.columns}
        problems_differing = Counter(name for _, name in differences)
        often = {name for name, count in problems_differing.items() if count > _OFTEN * len(firsts)}
        self.varying = sorted(often - read)
        self._groups = [
            _RecordGroup(
                {name: own for name, own in group.types.items() if name not in self.varying},
                [number for number in group.numbers if self.first_of[number] == number],
            )
            for group in self._groups
        ]

    def _table(self, group: _RecordGroup) -> Table:
        first = self._layouts[self._asked[group.numbers[0]].layout].table
        is_one_file = len(self._layouts) == 1

        def records(step: int = 1) -> Iterator[Record]:
            for where, record, _ in map(self._asked.__getitem__, group.numbers[::step]):
                place = where.removeprefix(f"{first.name} ") if is_one_file else f"({where})"
                yield place, record

        name = first.name if is_one_file else self._name
        return replace(first, name=name, types=group.types, rows=len(group.numbers), records=records, stepped=records)
