"""Writing rows with the counts that were imported for them."""

from collections import Counter
from functools import cache

from scipy.special import betaincinv

from hardset.data.folder import Output
from hardset.data.manifest import Policy
from hardset.data.model_counts import with_counts_recorded
from hardset.data.problem import Problem, Row, unmeasured
from hardset.difficulty.bands import band_of_rate
from hardset.difficulty.measurer import with_tally
from hardset.difficulty.tally import Tally
from hardset.tasks.base import Grader


class CountsWriter:
    """This writes the stage's rows, and counts how many have imported counts."""

    def __init__(self, out: Output, policy: Policy, grader: Grader, band_edges: tuple[float, float]) -> None:
        self.out, self._policy, self._grader, self._edges = out, policy, grader, band_edges
        self.rows: Counter[str] = Counter()

    def without_counts(self, row: Row) -> None:
        self.rows["without counts"] += not row.fault
        self.out.put(unmeasured(row.problem), row.fault)

    def with_counts(
        self, problem: Problem, tally: Tally, key: str | None, rate: float | None, knows_endings: bool
    ) -> None:
        """Keep the problem, with the counts of its tally.

        `rate` is given if it was reported, as it may then be no whole number of successes.
        """
        rollouts, successes = tally.rollouts, tally.successes
        low, high = _interval(rollouts, successes)
        columns: dict[str, object] = {}
        if rate is None:
            rate = successes / rollouts
        else:
            columns["mean_reward"] = rate
        columns |= {"pass_rate": rate, "pass_rate_low": low, "pass_rate_high": high}
        columns["band"] = band_of_rate(rate, rollouts, self._edges, tally.guess_rate)
        if not knows_endings:
            columns["truncated"] = None
        problem = with_tally(unmeasured(problem), tally, self._policy, self._grader, "imported", **columns)
        self.out.keep(with_counts_recorded(problem, self._policy.label, self._policy.origin, self._policy.key, key))
        self.rows.update(["counted", problem.doubt or "no doubt"])

    def add_reject(self, row: Row) -> None:
        """Reject something of the input's that is not among the problems."""
        self.out.added += 1
        self.out.put(*row)


@cache
def _interval(rollouts: int, successes: int) -> tuple[float, float]:
    """Return Clopper and Pearson's interval, as the number of rollouts is taken to have been fixed beforehand."""
    low = betaincinv(successes, rollouts - successes + 1, 0.025) if successes else 0
    high = betaincinv(successes + 1, rollouts - successes, 0.975) if successes < rollouts else 1
    return round(float(low), 4), round(float(high), 4)
