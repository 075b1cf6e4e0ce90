"""How well a finished stage's rows suit the policy, read from their counts. Memory does not grow with the rows."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from hardset.data.step import Step

if TYPE_CHECKING:
    from hardset.difficulty.gradients import LiveGroupEstimator

DISPUTE_COLUMNS = ("doubt", "rival_answer", "parent_id")
_RIGHT_FOR_EACH_WRONG = 3
_COLUMNS = ("rollouts", "successes", "partial_rewards", "split", "parent_id")
_IS_MEASURED_FOR_TRAINING = (pc.field("rollouts") > 0) & (
    pc.field("split").is_null() | (pc.field("split") != "validation")
)


class Standing(NamedTuple):
    """A Standing holds the shares of groups that are expected to be live, and the rows' mean pass rate."""

    raw: float | None
    """The share on the problems as they were first measured, without rewrites or guided copies."""
    now: float
    """The share on the latest rows."""
    mean_pass_rate: float


def standing(measured: Step | None, latest: Step, group_size: int) -> Standing | None:
    """Compare the latest rows with those of the stage that measured them. Return None if none has counts."""
    from hardset.difficulty.gradients import LiveGroupEstimator  # scipy is slow to import

    raw, everything, now = LiveGroupEstimator(), LiveGroupEstimator(), LiveGroupEstimator()
    for part in ("data", "rejected"):
        for table in _counts(measured or latest, part):
            _add(everything, table)
            _add(raw, table.filter(pc.field("parent_id").is_null()))
    rows, sum_of_rates = 0, 0.0
    for table in _counts(latest, "data"):
        _add(now, table)
        rows += table.num_rows
        pass_rates = pc.divide(pc.cast(table["successes"], pa.float64()), table["rollouts"])
        sum_of_rates += pc.sum(pass_rates).as_py() or 0
    spread = everything.spread()
    live = now.of_groups(group_size, spread)
    if live is None:
        return None
    before = raw.of_groups(group_size, spread) if measured else None  # its folder may have gone
    return Standing(raw=before, now=live, mean_pass_rate=sum_of_rates / rows)


def doubts(step: Step) -> Counter[str]:
    """Count the step's kept rows by their doubt."""
    found: Counter[str] = Counter()
    for table in step.tables("data", ["doubt"]):
        found.update(table["doubt"].drop_null().to_pylist())
    return found


def disputed_golds(step: Step) -> int:
    """Count the kept problems on which the rollouts agree on another answer, though the gold has support."""
    return sum(table.filter(is_disputed(table)).num_rows for table in step.tables("data", DISPUTE_COLUMNS))


def is_disputed(table: pa.Table) -> pa.ChunkedArray:
    """Mark the original rows that have a rival answer, but are not flagged as suspect_gold."""
    is_flagged = pc.fill_null(pc.equal(table["doubt"], "suspect_gold"), False)
    is_an_original = pc.is_null(table["parent_id"])
    return pc.and_(pc.and_(pc.is_valid(table["rival_answer"]), is_an_original), pc.invert(is_flagged))


def is_reliable(measured: Step) -> bool:
    """Say whether an answer that the policy repeats is nearly always the gold.

    Only such a policy is evidence against a worked solution. A weak one repeats a wrong answer on many problems.
    """
    right = wrong = 0
    for part in ("data", "rejected"):
        for table in measured.tables(part, ["rollouts", "successes", "rival_answer", "parent_id"]):
            originals = table.filter(pc.field("parent_id").is_null())
            right += originals.filter(pc.field("successes") * 2 > pc.field("rollouts")).num_rows
            wrong += originals.filter(pc.field("rival_answer").is_valid()).num_rows
    return right >= _RIGHT_FOR_EACH_WRONG * max(wrong, 1)


def _counts(step: Step, part: str) -> Iterable[pa.Table]:
    """Yield the counts of the rows of `part` that are measured and not held out."""
    return (table.filter(_IS_MEASURED_FOR_TRAINING) for table in step.tables(part, _COLUMNS))


def _add(estimator: "LiveGroupEstimator", table: pa.Table) -> None:
    """Add a table's counts to the estimator. Rows with the same counts and no partial rewards are added at once."""
    if "partial_rewards" in table.column_names:  # shards of format 1 lack it
        has_partial_rewards = pc.field("partial_rewards").is_valid()
        for row in table.filter(has_partial_rewards).to_pylist():
            estimator.add_counts(row["rollouts"], row["successes"], row["partial_rewards"])
        table = table.filter(~has_partial_rewards)
    for group in table.group_by(["rollouts", "successes"]).aggregate([([], "count_all")]).to_pylist():
        estimator.add_counts(group["rollouts"], group["successes"] or 0, None, rows=group["count_all"])
