"""The list of kept rows that may be a benchmark's, each with the benchmark's item beside it."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from hardset.data.listing import Listing
from hardset.data.problem import Problem
from hardset.data.schema import SCHEMA

_TEXTS = ("id", "question", "answer", "benchmark", "item", "item_question", "item_answer")
DOUBTFUL_SCHEMA = pa.schema(
    [*(pa.field(name, pa.string()) for name in _TEXTS), ("resemblance", pa.float64()), ("score", pa.float64())],
    metadata=SCHEMA.metadata,
)


class NearMiss(NamedTuple):
    """A near miss is a benchmark's item that a row resembles. Its fields are the list's columns after the row's own."""

    benchmark: str
    item: str
    """The item's place, such as "math500.jsonl line 12"."""
    item_question: str
    item_answer: str
    resemblance: float
    score: float
    """The contamination score, which was too low to drop the row."""


class DoubtfulList(Listing):
    """This list holds the near misses of the kept rows.

    A near miss is noted when a row is checked, and listed only if the row is then kept.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path, DOUBTFUL_SCHEMA)
        self._noted: dict[tuple[str | None, str], NearMiss] = {}
        self.by_benchmark: Counter[str] = Counter()
        """The number of rows listed for each benchmark."""

    def note(self, problem: Problem, near_miss: NearMiss) -> None:
        self._noted[problem.id, problem.answer] = near_miss  # an id does not depend on the gold, and a near miss does

    def list_if_noted(self, problem: Problem) -> None:
        """List a kept row if it, or the row that it was rewritten from, is a near miss."""
        if not self._noted:
            return
        near_miss = self._noted.get((problem.id, problem.answer))
        if near_miss is None:
            near_miss = self._noted.get((problem.parent_id, problem.answer))
        if near_miss is None:
            return
        self.add({"id": problem.id, "question": problem.question, "answer": problem.answer} | near_miss._asdict())
        self.by_benchmark[near_miss.benchmark] += 1
