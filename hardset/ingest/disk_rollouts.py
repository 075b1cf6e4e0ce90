"""An import's rollouts, set aside on disk so that they can be taken up problem by problem."""

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hardset.data.spool import DiskList
from hardset.errors import RowError, brief
from hardset.ingest.attempts import Attempt
from hardset.ingest.dump import Dump

MISSING = "missing or failed"


class Unread(NamedTuple):
    """This holds a row whose rollouts could not be read, and the reason."""

    text: str
    error: RowError


class RolloutsOnDisk:
    """This holds the rollouts that count, on disk. A problem is known by its number in the dump's `asked`."""

    def __init__(self, dump: Dump, scratch: Path) -> None:
        self._attempts: DiskList[Attempt] = DiskList(scratch)
        self._unread: DiskList[Unread] = DiskList(scratch)
        self.highest_score = 0.0
        self.passed_over: Counter[str] = Counter()
        """The number of rollouts that do not count, for each reason."""
        problems = array("q")
        for row in dump.rows():
            try:
                found = list(row.layout.attempts(row.record, row.where))
            except RowError as error:
                text = brief(row.record.get(row.layout.prompt or "") or row.record, 1000)
                self._unread.append(Unread(text, RowError(error.reason, f"{row.where}: {error.detail}")))
                continue
            if row.passed_over_as:
                self.passed_over[row.passed_over_as] += len(found)
                continue
            self.passed_over[MISSING] += found.count(None)
            for attempt in filter(None, found):
                self._attempts.append(attempt)
                problems.append(row.problem)
                self.highest_score = max(self.highest_score, attempt.score or 0)
        self._places = np.argsort(problems, kind="stable")
        self._starts = np.searchsorted(np.sort(problems), np.arange(len(dump.asked) + 1))

    def of(self, numbers: Sequence[int]) -> list[Attempt]:
        """Return the rollouts of these problems, in the order of the files."""
        spans = (self._places[self._starts[number] : self._starts[number + 1]].tolist() for number in numbers)
        return [self._attempts[place] for place in sorted(place for span in spans for place in span)]

    def count(self, number: int) -> int:
        return int(self._starts[number + 1] - self._starts[number])

    def unread(self) -> Iterator[Unread]:
        """Give the rows whose rollouts could not be read."""
        return map(self._unread.__getitem__, range(len(self._unread)))

    def close(self) -> None:
        self._attempts.close()
        self._unread.close()
