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


class Asked(NamedTuple):
    """What a row of the files asks, without its rollouts. Rows that are alike in that share one."""

    where: str
    record: dict[str, Any] | Unreadable
    layout: int
    """Its file's place."""


class _Kind(NamedTuple):
    """The records that have one set of columns."""

    types: dict[str, pa.DataType]
    numbers: list[int]


class DistinctProblems:
    """A problem is known by the number in `asked` of the first record that has it."""

    def __init__(
        self, name: str, asked: DiskList[Asked], layouts: Sequence[RolloutLayout], settings: IngestSettings
    ) -> None:
        """`name` is for the tables, and so the rows' source."""
        self._name, self._asked, self._layouts, self._settings = name, asked, layouts, settings
        self.first_of = array("q", range(len(asked)))
        """For each record, its problem."""
        self.varying: list[str] = []
        """The columns that are left out, as they often differ between the rollouts of one problem."""
        self._readers: dict[int, Layout | None] = {}
        """For each file, how its records are read as problems, if they can be."""
        self._kinds = self._by_their_columns()
        if layouts[0].has_rows_to_merge:
            self._merge()

    @property
    def numbers(self) -> list[int]:
        """The problems, in the order of the rows of `tables`."""
        return [number for kind in self._kinds for number in kind.numbers]

    def tables(self) -> list[Table]:
        """Return the problems as files of problems would have them."""
        return [self._table(kind) for kind in self._kinds if kind.numbers]

    def as_read(self, number: int) -> Problem | None:
        """Return a record as a problem, or None if it cannot be read as one. It may have no gold."""
        _, record, place = self._asked[number]
        if not (reader := self._readers[place]) or isinstance(record, Unreadable):
            return None
        try:
            return reader.problem(record, {name: record.get(name) for name in reader.unused() if reader.own_task})
        except HardsetError:
            return None

    def _by_their_columns(self) -> list[_Kind]:
        by_file: dict[int, list[int]] = defaultdict(list)
        for number in range(len(self._asked)):
            by_file[self._asked[number].layout].append(number)
        kinds: dict[frozenset[str], _Kind] = {}
        kind_of_file: dict[int, frozenset[str]] = {}
        for place, numbers in by_file.items():
            records = (self._asked[number].record for number in numbers)
            types = self._layouts[place].problem_types(each for each in records if isinstance(each, dict))
            kind = kinds.setdefault(kind_of_file.setdefault(place, frozenset(types)), _Kind(types, []))
            kind.types.update({name: columns.merge(kind.types[name], own) for name, own in types.items()})
            kind.numbers.extend(numbers)
        readers = {names: self._reader(kind) for names, kind in kinds.items()}
        self._readers = {place: readers[names] for place, names in kind_of_file.items()}
        return list(kinds.values())

    def _reader(self, kind: _Kind) -> Layout | None:
        try:
            return recognise(self._table(kind), self._settings, needs=("question",), settles_golds=False)
        except HardsetError:  # if its own problems are wanted, opening them says why they cannot be had
            return None

    def _merge(self) -> None:
        """Rows may differ in a rollout's length, or in the instructions around one question."""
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
        often = (
            name for name, count in Counter(name for _, name in differences).items() if count > _OFTEN * len(firsts)
        )
        self.varying = sorted(set(often) - read)
        self._kinds = [
            _Kind(
                {name: own for name, own in kind.types.items() if name not in self.varying},
                [number for number in kind.numbers if self.first_of[number] == number],
            )
            for kind in self._kinds
        ]

    def _table(self, kind: _Kind) -> Table:
        first, is_one_file = self._layouts[self._asked[kind.numbers[0]].layout].table, len(self._layouts) == 1

        def records(step: int = 1) -> Iterator[Record]:
            for where, record, _ in map(self._asked.__getitem__, kind.numbers[::step]):
                yield where.removeprefix(f"{first.name} ") if is_one_file else f"({where})", record

        name = first.name if is_one_file else self._name
        return replace(first, name=name, types=kind.types, rows=len(kind.numbers), records=records, stepped=records)
