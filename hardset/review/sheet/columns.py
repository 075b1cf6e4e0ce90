"""A sheet's columns, and the key by which each of its lines names a row."""

import re
from typing import NamedTuple, Self

from hardset.data.digest import digest
from hardset.review.decisions import RowKey


class Line(NamedTuple):
    """A line is one row of the sheet. Its fields are the columns, in order."""

    why: str
    question: str
    gold: str
    rival_answer: str = ""
    decision: str = ""
    new_gold: str = ""
    note: str = ""
    evidence: str = ""
    other_question: str = ""
    other_gold: str = ""
    rollout: str = ""
    solution: str = ""
    id: str = ""
    source: str = ""
    stage: str = ""
    key: str = ""
    """The line's LineKey. It is last, so that a line whose cells have shifted has no key, and is refused."""


TO_FILL_IN = ("decision", "new_gold", "note")
DECISIONS = ("keep", "drop", "rival", "gold")


class LineKey(NamedTuple):
    """A line key ties a line to its row. It is written as row/WHY/ID/CHECK, which any spreadsheet takes for text."""

    why: str
    id: str
    check: str
    """A hash of `why`, `id`, the input's gold, and the gold that the person was shown."""

    @classmethod
    def of(cls, why: str, row: RowKey, shown_gold: str) -> Self:
        return cls(why, row.id, digest([why, row.id, row.gold, shown_gold])[:10])

    @classmethod
    def parse(cls, cell: str) -> Self | None:
        found = re.fullmatch(r"row/([^/]+)/(.+)/([0-9a-f]{10})", cell)
        return cls(*found.groups()) if found else None

    def __str__(self) -> str:
        return f"row/{self.why}/{self.id}/{self.check}"
