"""What a check looks at, and what it reports."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from hardset.curate.source import Sample
from hardset.data.problem import Problem
from hardset.errors import brief
from hardset.tasks.base import Grader

ENOUGH_TO_STOP = 5
"""Fewer rows than this may agree by chance, so what rests on their agreeing only warns."""


class Finding(NamedTuple):
    """A finding is a sign that the input was misread, with what to do about it."""

    seen: str
    remedy: str
    is_almost_sure: bool = False
    """Whether the command should stop."""

    def __str__(self) -> str:
        return f"{self.seen}. {self.remedy}"


@dataclass(frozen=True)
class Evidence:
    """Evidence holds what every check is given: a sample of the input, and the means to judge it."""

    sample: Sample
    grader: Grader | None
    """The built-in grader. It is None if the user has a grader of their own, which may be slow or paid for."""
    shown_columns: Collection[str]
    """The columns that a prompt's template reads."""

    @cached_property
    def problems(self) -> list[Problem]:
        """Return the rows of a built-in task that could be read. Of a user's own task, nothing can be expected."""
        return [row.problem for row in self.sample.rows if not (row.fault or row.problem.is_of_own_task)]

    def column(self, part: str) -> str:
        """Return the quoted name of the column that a part was read from, or of the nearest that there is."""
        columns = self.sample.layout.columns
        return f"'{columns.get(part) or columns.get('reply') or columns.get('solution') or columns.get('question')}'"


Check = Callable[[Evidence], Iterable[Finding]]


def share(some: Collection[object], among: Collection[object]) -> str:
    """Say how many, as in "7 of 200 rows looked at"."""
    return f"{len(some):,} of {len(among):,} rows looked at"


def quoted(text: str) -> str:
    return f"'{brief(text, 70)}'"
