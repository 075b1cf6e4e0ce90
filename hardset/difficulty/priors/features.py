"""From the priors' values, which may be rates, levels, names or missing, to numbers that a model can be fitted to."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit, ndtri

from hardset.data.problem import Problem
from hardset.difficulty.priors.reading import Reader
from hardset.difficulty.stopping import Floats
from hardset.tasks.lookup import task_of

_MOST_NAMES = 30
_MOST_FIELDS = 8
_WORDS_BEFORE = r"\D{0,20}?"  # "Level " in "Level 3"
_DECIMAL = r"-?\d{0,15}\.?\d{1,20}"  # "3", "-0.25" or ".5"
_EXPONENT = r"[eE][-+]?\d{1,3}"  # "e-3"
_WORDS_AFTER = r"\D{0,20}"  # "%" in "25%"
_AROUND_A_NUMBER = re.compile(rf"({_WORDS_BEFORE})({_DECIMAL}(?:{_EXPONENT})?)({_WORDS_AFTER})")
"""A number with the words around it, such as "0.25", "25%" or "Level 3"."""
_KIND_OF_ROW = "the kind of row"


class Features(NamedTuple):
    places: dict[str, int]
    """Each problem's row in `values`, by its id."""
    values: Floats
    """The features, as `[problems, features]`. Each has a mean of 0."""
    priors: list[str]
    """The prior that each feature is of."""


class FeatureCollector:
    """Collects each prior's value from every row, since a prior's meaning depends on all its values."""

    def __init__(self, readers: Mapping[str, Reader]) -> None:
        self._readers = {**readers, _KIND_OF_ROW: _kind_of_row}
        self._values: dict[str, list[Any]] = {name: [] for name in self._readers}
        self.places: dict[str, int] = {}

    def add(self, problem: Problem) -> None:
        """Read the priors of one problem. Copies of a problem share the first one's values."""
        if problem.id not in self.places:
            self.places[problem.id] = len(self.places)
            for name, read in self._readers.items():
                self._values[name].append(read(problem))

    def features(self) -> Features:
        found = [(name, column) for name, values in self._values.items() for column in _columns(values)]
        varying = [(name, column - column.mean()) for name, column in found if column.min() < column.max()]
        values = np.array([column for _, column in varying]).reshape(len(varying), len(self.places)).T
        return Features(self.places, values, [name for name, _ in varying])


def _kind_of_row(problem: Problem) -> str:
    """Name the row's task, its guess rate and whether it has a parent, which together are one more prior.

    A rewrite may have its parent's columns, and be far harder. A problem that can be guessed is easier.
    """
    return f"{problem.task_kind}/{task_of(problem).guess_rate(problem):.2f}/{problem.parent_id is not None}/"


def _columns(values: list[Any]) -> Iterator[Floats]:
    """Yield the features of one prior: those of each field of a record, of a number, or one for each common name."""
    if fields := Counter(key for value in values if isinstance(value, Mapping) for key in value):
        for key, _ in fields.most_common(_MOST_FIELDS):
            yield from _columns([value.get(key) if isinstance(value, Mapping) else None for value in values])
        return
    values = [_as_number_or_name(value) for value in values]
    counts = Counter(values)
    if numbers := _as_numbers(counts):
        yield from _of_numbers(np.array([numbers.get(value, math.nan) for value in values]))
        return
    commonest_first = sorted(counts, key=lambda name: (-counts[name], str(name)))
    for name in commonest_first[:_MOST_NAMES]:
        if 200 * counts[name] >= len(values):  # a rarer one would not be in the sample
            yield np.array([value == name for value in values], dtype=float)


def _as_number_or_name(value: Any) -> float | str | None:
    """Return a number as it is, None for a blank, and anything else as text."""
    if value is None or value == "" or (isinstance(value, float) and not math.isfinite(value)):
        return None
    return value if isinstance(value, int | float) else str(value)


def _as_numbers(counts: Counter[Any]) -> dict[Any, float]:
    """Return each value's number, if nine in ten are numbers with the same words around them. "Level ?" is missing."""
    by_frame: dict[tuple[str, str], dict[Any, float]] = {}
    for value in counts:
        if isinstance(value, int | float):
            by_frame.setdefault(("", ""), {})[value] = float(value)
        elif value and (found := _AROUND_A_NUMBER.fullmatch(value.strip())):
            before, number, after = found.groups()
            by_frame.setdefault((before, after), {})[value] = float(number)
    filled = counts.total() - counts[None]
    return next((own for own in by_frame.values() if sum(counts[value] for value in own) >= 0.9 * filled), {})


def _of_numbers(numbers: Floats) -> Iterator[Floats]:
    """Give a number's rank, which any scale has, and its log odds within its range, which suit a rate."""
    is_known = np.isfinite(numbers)
    yield (~is_known).astype(float)
    distinct, which, counts = np.unique(numbers[is_known], return_inverse=True, return_counts=True)
    if len(distinct) < 2:
        return
    ranks = (counts.cumsum() - counts / 2) / counts.sum()
    scaled = distinct / abs(distinct).max()  # so that no difference overflows
    shares = (scaled - scaled[0]) / (scaled[-1] - scaled[0])
    for by_value in (ndtri(ranks), logit(0.01 + 0.98 * shares)):
        known, column = by_value[which], np.zeros(len(numbers))
        column[is_known] = (known - known.mean()) / known.std()
        yield column
