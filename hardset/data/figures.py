"""A stage's figures: typed, stored as the manifest's `stats`, and each with its rule for the jobs of an array."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, SerializerFunctionWrapHandler, ValidationError, model_serializer

from hardset.errors import HardsetError, brief

if TYPE_CHECKING:
    from hardset.data.manifest import Counts, Manifest

DOUBTFUL = "doubtful"
"""The folder that lists the rows which `BenchmarkHits.doubtful` counts."""
DISAGREEMENTS = "disagreements"
"""The folder that lists the imported rollouts whose own score disagrees with hardset's verdict."""
RETIRED = "retired"
"""The folder of the rows that an earlier version of a set had, and this one lacks."""


@dataclass(frozen=True)
class Merge:
    """A Merge is a rule that makes one value of the jobs' values of a figure.

    It is given each job's value, and each job's counts of rows.
    """

    merged: Callable[[Sequence[Any], Sequence["Counts"]], Any]


def _add_by_key(tallies: Sequence[dict[str, int]], counts: Sequence["Counts"]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for tally in tallies:
        total.update(tally)
    return dict(total)


def _merge_by_key(tables: Sequence[dict[str, "Figures"]], counts: Sequence["Counts"]) -> dict[str, "Figures"]:
    keys = dict.fromkeys(key for table in tables for key in table)
    return {key: _merge_present(NESTED, [table.get(key) for table in tables], counts) for key in keys}


def _merge_present(rule: Merge, values: Sequence[Any], counts: Sequence["Counts"]) -> Any:
    """Merge the values that are not None, or return None if no job has one."""
    present = [place for place, value in enumerate(values) if value is not None]
    if not present:
        return None
    return rule.merged([values[place] for place in present], [counts[place] for place in present])


def mean_over(rows: Literal["input", "kept"]) -> Merge:
    """Average a share, weighing each job by its input rows or its kept rows."""

    def weighted_mean(shares: Sequence[float], counts: Sequence["Counts"]) -> float:
        weights = [max(getattr(each, rows), 1) for each in counts]
        return round(fmean(shares, weights), 4)

    return Merge(weighted_mean)


ADD = Merge(lambda values, counts: sum(values))
ADD_BY_KEY = Merge(_add_by_key)
IN_ANY = Merge(lambda tables, counts: {key: value for table in tables for key, value in table.items()})
IN_ALL = Merge(lambda tables, counts: {key: tables[0][key] for key in tables[0] if all(key in each for each in tables)})
SAME_IN_EACH = Merge(lambda values, counts: values[0])
NESTED = Merge(lambda values, counts: type(values[0]).merged(values, counts))
NESTED_BY_KEY = Merge(_merge_by_key)
LEFT_OUT = Merge(lambda values, counts: None)
"""The rule for a figure that cannot be worked out from the jobs' own, such as an interval."""

Count = Annotated[int, ADD]
Tallies = Annotated[dict[str, int], ADD_BY_KEY]


class Figures(BaseModel):
    """This is the base class of all figures. A field whose default is None is stored only when it is set."""

    model_config = ConfigDict(defer_build=True)

    @classmethod
    def merged(cls, jobs: Sequence[Self], counts: Sequence["Counts"]) -> Self:
        """Merge the figures of an array's jobs, each field by the rule that it is annotated with."""
        values = {}
        for name, field in cls.model_fields.items():
            (rule,) = (each for each in field.metadata if isinstance(each, Merge))
            values[name] = _merge_present(rule, [getattr(job, name) for job in jobs], counts)
        return cls(**values)

    @model_serializer(mode="wrap")
    def _without_unset_options(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        optional = {name for name, field in type(self).model_fields.items() if field.default is None}
        return {name: value for name, value in serialize(self).items() if value is not None or name not in optional}


class RolloutCounts(Figures):
    used: Count
    fixed: Count
    """The number of rollouts that the stage would have taken with the full count for every problem."""
    truncated: Annotated[int | None, ADD] = None


class BenchmarkHits(Figures):
    problems: Annotated[int, SAME_IN_EACH]
    hits: Count
    doubtful: Annotated[int | None, ADD] = None
    """The number of kept rows that resemble one of the benchmark's problems. A manifest may lack this field."""


class SourceCounts(Figures):
    kept: Count
    reasons: Tallies
    bands: Annotated[dict[str, int] | None, ADD_BY_KEY] = None

    @property
    def rows(self) -> int:
        """Return the number of rows that came in or were added."""
        return self.kept + sum(self.reasons.values())


class AmendmentCounts(Figures):
    """These figures say what has come of a person's decisions, up to this stage.

    The tables name a row by its id and its old gold.
    """

    decisions: Annotated[dict[str, int], SAME_IN_EACH]
    """The number of decisions of each kind: gold, keep or drop."""
    contaminated: Annotated[int, SAME_IN_EACH] = 0
    """The number of decisions that keep a row which matched a benchmark."""
    unmatched: Annotated[dict[str, str], IN_ALL] = {}
    """The kind of each decision that has met no row."""
    other_golds: Annotated[dict[str, str], IN_ANY] = {}
    """The gold that the input has now, for each unmatched decision whose id is in the input."""
    still_dropped: Annotated[dict[str, str], IN_ANY] = {}
    """The reason for each row that was kept or corrected, and then dropped all the same."""
    contradicted: Annotated[dict[str, str], IN_ANY] = {}
    """The answer that the rollouts agree on, for each new gold that they contradict."""

    def applied(self) -> dict[str, int]:
        """Count the decisions that met a row, under the words that the summary and the card use."""
        missed = Counter(self.unmatched.values())
        labels = {"gold": "golds corrected", "keep": "rows kept", "drop": "rows dropped"}
        return {label: self.decisions.get(kind, 0) - missed[kind] for kind, label in labels.items()}

    def warnings(self) -> list[str]:
        """Describe the decisions that did not do what they say, with a sentence for each kind."""
        stale = [f"{row} now has {self.other_golds[row]}" for row in self.unmatched if row in self.other_golds]
        absent = [row for row in self.unmatched if row not in self.other_golds]
        dropped = [f"{row} as {reason}" for row, reason in self.still_dropped.items()]
        doubted = [f"{row} on {rival}" for row, rival in self.contradicted.items()]
        kinds = (
            (stale, "Decisions not applied, as the input's gold has changed", "Decide again, or delete their lines"),
            (absent, "Decisions that match no row so far", "Unless a later stage makes those rows, delete their lines"),
            (dropped, "Rows that were kept or corrected, and dropped all the same", "`hardset show` says why"),
            (doubted, "New golds whose rollouts agree on another answer", "Check that they were typed rightly"),
        )
        return [f"{what}: {len(rows):,}. {_the_first_few(rows)}. {advice}." for rows, what, advice in kinds if rows]


def _the_first_few(rows: Sequence[str], most: int = 5) -> str:
    more = f"; and {len(rows) - most:,} more, which the manifest lists" if len(rows) > most else ""
    return "; ".join(brief(row, 120) for row in rows[:most]) + more


class StageFigures(Figures):
    """These are the figures that any stage may have.

    The summary, the card and the report show them for every stage alike.
    """

    tasks: Annotated[dict[str, int] | None, ADD_BY_KEY] = None
    """The number of kept rows of each task."""
    bands: Annotated[dict[str, int] | None, ADD_BY_KEY] = None
    """The number of kept rows in each band, without the guided rows."""
    rollouts: Annotated[RolloutCounts | None, NESTED] = None
    """The counts of rollouts, if the stage measured the policy."""
    benchmarks: Annotated[dict[str, BenchmarkHits] | None, NESTED_BY_KEY] = None
    """The matches with each benchmark, if the stage looked for contamination."""
    sources: Annotated[dict[str, SourceCounts] | None, NESTED_BY_KEY] = None
    """The counts of each source, if the rows are a mix of several."""
    amendments: Annotated[AmendmentCounts | None, NESTED] = None
    """The results of a person's decisions, if this stage or an earlier one was given any."""

    @classmethod
    def of(cls, manifest: "Manifest") -> Self:
        """Read the figures from a manifest's `stats`."""
        try:
            return cls.model_validate(manifest.stats)
        except ValidationError as error:
            raise HardsetError(
                f"the stats in the manifest of {manifest.stage} are damaged ({brief(error, 160)}); run that stage again"
            ) from None
