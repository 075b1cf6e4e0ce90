"""A finished stage's model beside each that measured its rows before, problem by problem, for the report."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from heapq import heappush, heappushpop
from typing import NamedTuple

import pyarrow.compute as pc

from hardset.data.model_counts import Measurements
from hardset.data.problem import SINCE_FORMAT_2, ModelCounts
from hardset.data.step import Record, Step
from hardset.difficulty.bands import BANDS

_MOST_MODELS = 3
_MOST_SHOWN = 8


class Passes(NamedTuple):
    successes: int
    rollouts: int


class Difference(NamedTuple):
    """Holds a problem on which the two models differ. Differences sort by the gap between the pass rates."""

    gap: float
    id: str
    question: str
    earlier: Passes
    latest: Passes


@dataclass
class Comparison:
    """Compares two models over the unguided problems that both have measured, kept or not."""

    earlier: str
    latest: str
    bands: Counter[tuple[str | None, str | None]] = field(default_factory=Counter)
    """The number of problems with each pair of the earlier model's band and the latest's. None is an unsettled band."""
    earlier_rates: float = 0
    latest_rates: float = 0
    solved_only_by: Counter[str] = field(default_factory=Counter)
    """The number of problems that one model solves and the other has as unsolved, under "earlier" and "latest"."""
    better: list[Difference] = field(default_factory=list)
    """The problems on which the latest model is furthest ahead, as a heap."""
    worse: list[Difference] = field(default_factory=list)
    """The problems on which the latest model is furthest behind, as a heap."""

    def add(self, id: str, question: str, earlier: ModelCounts, latest: ModelCounts) -> None:
        self.bands[earlier["band"], latest["band"]] += 1
        self.earlier_rates += _rate(earlier)
        self.latest_rates += _rate(latest)
        for name, one, other in (("earlier", earlier, latest), ("latest", latest, earlier)):
            is_solved = one["band"] != "unsolved" and one["successes"] > 0
            self.solved_only_by[name] += is_solved and other["band"] == "unsolved"
        gap, raw_gap = _likely_rate(latest) - _likely_rate(earlier), _raw_rate(latest) - _raw_rate(earlier)
        if gap * raw_gap > 0:  # they agree on which model is ahead
            passes = [Passes(each["successes"], each["rollouts"]) for each in (earlier, latest)]
            difference = Difference(abs(gap), id, question, *passes)
            shown = self.better if gap > 0 else self.worse
            if len(shown) < _MOST_SHOWN:
                heappush(shown, difference)
            else:
                heappushpop(shown, difference)

    @property
    def headings(self) -> list[str | None]:
        """Return the bands that head the table, with None last if any band was not settled."""
        has_unsettled = any(None in pair for pair in self.bands)
        return [*BANDS, None] if has_unsettled else [*BANDS]


def comparisons(step: Step) -> list[Comparison]:
    """Return a comparison with each of the earlier models that share the most problems with the step's model."""
    found: dict[str, Comparison] = {}
    measurements = Measurements(row["model_counts"] for row in _measured_by_several(step))
    for row in _measured_by_several(step):
        *others, latest = row["model_counts"]
        for earlier in reversed(others):
            if (name := measurements.name_of(earlier["key"])) not in found:
                found[name] = Comparison(name, latest["model"])
            found[name].add(row["id"], row["question"], earlier, latest)
    return sorted(found.values(), key=lambda each: -each.bands.total())[:_MOST_MODELS]


def _measured_by_several(step: Step) -> Iterator[Record]:
    is_measured = pc.field("prefix_origin").is_null() & (pc.field("rollouts") > 0)
    has_several = pc.list_value_length(pc.field("model_counts")) > 1
    for part in ("data", "rejected"):
        for table in step.tables(part, ["id", "question", "prefix_origin", "rollouts", *SINCE_FORMAT_2]):
            if set(SINCE_FORMAT_2) <= set(table.column_names):
                yield from table.filter(is_measured & has_several).to_pylist()


def _rate(counts: ModelCounts) -> float:
    return _raw_rate(counts) if counts["pass_rate"] is None else counts["pass_rate"]


def _raw_rate(counts: ModelCounts) -> float:
    return counts["successes"] / counts["rollouts"]


def _likely_rate(counts: ModelCounts) -> float:
    """Return the pass rate drawn towards a half, so that a difference that rests on few rollouts counts for less."""
    return (counts["successes"] + 1) / (counts["rollouts"] + 2)
