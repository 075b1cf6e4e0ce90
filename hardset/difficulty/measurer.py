"""Sampling a problem for as long as a decision needs, and recording what was seen."""

from dataclasses import replace
from typing import Any

from hardset.curate.source import Source
from hardset.data.figures import RolloutCounts
from hardset.data.manifest import Policy
from hardset.data.model_counts import with_counts_recorded
from hardset.data.problem import Problem, Row, StoppedBy, unmeasured
from hardset.difficulty.bands import band
from hardset.difficulty.evidence import has_support, is_mostly_solved_by_another_model
from hardset.difficulty.settings import MeasureSettings, Measuring
from hardset.difficulty.stopping import IN_RANGE, TOO_EASY, TOO_HARD, Rule, anytime_interval, looks, rule
from hardset.difficulty.tally import Tally
from hardset.errors import RowError
from hardset.rollout.session import Session
from hardset.rollout.solver import Solver
from hardset.rollout.streams import REPORT, SELECT
from hardset.tasks.base import Grader
from hardset.tasks.lookup import task_of


async def until_solved(solver: Solver, problem: Problem, cap: int, tally: Tally, fixed: bool = False) -> Tally:
    """Go on with `tally` until it has a success that is no guess, or with `fixed` to the cap regardless."""
    for size in [cap] if fixed else looks(cap):
        if size > tally.rollouts and (fixed or not tally.is_solved(cap)):
            tally.add(problem, await solver.attempts(problem, size, start=tally.rollouts, most=cap))
    return tally


async def sampled_by(stopping: Rule, solver: Solver, problem: Problem) -> Tally:
    """Sample a problem until the rule stops. Raises RowError if a sample cannot be had."""
    # A guided row's prefix was picked for succeeding on the selecting stream, so that stream would flatter it.
    stream = REPORT if problem.prefix else SELECT
    tally = Tally.of(problem)
    while size := stopping.next_look(tally.rollouts, tally.successes):
        tally.add(problem, await solver.attempts(problem, size, stream, start=tally.rollouts, most=stopping.cap))
    return tally


class Measurer:
    """Samples problems with the policy, and records their counts on their rows.

    Rows keep the counts that they bring if those are known to be this policy's. Rows from anywhere else may have been
    edited, so they are measured again, which is free if the store has them.
    """

    def __init__(self, source: Source, session: Session, settings: Measuring) -> None:
        self.solver = session.policy_solver(settings)
        assert session.policy
        self._settings, self.policy, self._grader = settings, session.policy, session.grader
        before = source.manifest.policy if source.manifest and source.is_as_written else None
        self.is_trusting = bool(before and before.key == self.policy.key)
        earlier = source.manifest.lineage() if source.manifest and self.is_trusting else []
        same = (step.policy for step in earlier if step.policy and before and step.policy.key == before.key)
        self._earlier_cap: int = max((policy.settings.get("rollouts", 0) for policy in same), default=0)

    def fixed_cost(self, problem: Problem) -> int:
        """Return the rollouts that fixed sampling would buy for a problem now, after the earlier stages' full count."""
        bought_before = self._earlier_cap if self.known(problem).rollouts else 0
        return max(self._settings.rollouts - bought_before, 0)

    def rule(self, problem: Problem) -> Rule:
        """Return the rule that settles the problem's band."""
        settings, guess_rate = self._settings, task_of(problem).guess_rate(problem)
        confidence = None if settings.fixed else settings.confidence
        return rule(settings.rollouts, confidence, settings.band_edges, (0, 1), guess_rate)

    def known(self, problem: Problem) -> Problem:
        """Return the problem with its counts if those can be trusted to be this policy's, and otherwise without."""
        return problem if self.is_trusting else unmeasured(problem)

    def is_solved(self, problem: Problem, tally: Tally) -> bool:
        """Say whether the policy solves it, and not just by guessing. A settled band is enough."""
        return problem.stopped_by == "band" or tally.is_solved(self._settings.rollouts)

    async def fault(self, row: Row) -> RowError | None:
        """Say why the row cannot be measured, so that nothing is bought for a gold that is no use."""
        return row.fault or await self.solver.unusable(row.problem)

    async def measure(self, row: Row, stopping: Rule) -> Row:
        """Return the row with its pass rate, or with the reason why it has none or is out of the rule's range."""
        problem = row.problem
        if fault := await self.fault(row):
            return Row(problem, fault)
        try:
            tally = await sampled_by(stopping, self.solver, problem)
        except RowError as error:
            return Row(problem, error)
        return self.concluded(problem, tally, stopping)

    def concluded(self, problem: Problem, tally: Tally, stopping: Rule) -> Row:
        return concluded(problem, tally, stopping, self.policy, self._grader)

    async def ensure(self, row: Row) -> Row:
        """Return the row with a band, and measure it first if it has none that can be trusted."""
        return row if self.known(row.problem).band else await self.measure(row, self.rule(row.problem))

    def extended(self, problem: Problem, tally: Tally, why: StoppedBy) -> Problem:
        """Record the counts that another stage's decision led to. `problem` has those that `tally` began with."""
        if tally.rollouts == (problem.rollouts or 0):
            return problem
        return recorded(self._with_estimates(problem, tally, why), self.policy)

    def _with_estimates(self, problem: Problem, tally: Tally, why: StoppedBy) -> Problem:
        rollouts, successes, cap = tally.rollouts, tally.successes, self._settings.rollouts
        if self._settings.fixed and rollouts == cap:
            result = self.rule(problem).result(rollouts, successes)
            low, high = result.low, result.high
        else:
            low, high = anytime_interval(rollouts, successes)
        why = "cap" if rollouts >= cap else why
        problem = with_tally(problem, tally, self.policy, self._grader, why, pass_rate_low=low, pass_rate_high=high)
        if why == "success":
            # Haldane's estimate, as the plain share would be far too high. After an early success, none is of any use.
            settled = self.rule(problem).settled_band(rollouts, successes)
            estimate = round(max((successes - 1) / max(rollouts - 1, 1), successes / cap, low), 4)
            return replace(problem, pass_rate=estimate if settled else None, band=settled)
        its_band = band(successes, rollouts, self._settings.band_edges, tally.guess_rate)
        is_too_early_to_say = its_band == "unsolved" and rollouts < cap
        return replace(problem, pass_rate=successes / rollouts, band=None if is_too_early_to_say else its_band)

    def rollout_counts(self, fixed: int, truncated: int | None = None) -> RolloutCounts:
        """Count the rollouts that were used. `fixed` is what the full count for every problem would take."""
        usage = self.solver.sampler.usage
        return RolloutCounts(used=usage.bought.samples + usage.reused.samples, fixed=fixed, truncated=truncated)


def rule_for(problem: Problem, settings: MeasureSettings, is_fixed: bool = False) -> Rule:
    """Return the rule that `measure` has for a problem with no prior."""
    confidence = None if is_fixed or settings.fixed else settings.confidence
    # A validation set that was filtered by the policy's pass rate would flatter or wrong it.
    kept = (0, 1) if problem.is_held_out else (settings.min_pass_rate, settings.max_pass_rate)
    asks_for_band = settings.settle == "band" or problem.is_held_out
    guess_rate = task_of(problem).guess_rate(problem)
    return rule(settings.rollouts, confidence, settings.band_edges, kept, guess_rate, asks_for_band)


def concluded(problem: Problem, tally: Tally, stopping: Rule, policy: Policy, grader: Grader) -> Row:
    """Return the row with the counts at which the rule stopped, and its reason if it is out of range."""
    result = stopping.result(tally.rollouts, tally.successes)
    is_by_range = result.outcome in (TOO_HARD, TOO_EASY, IN_RANGE)
    why: StoppedBy
    if tally.rollouts == stopping.cap:
        why = "cap"
    elif is_by_range:
        why = "range"
    else:
        why = "band"
    estimate = result.estimate if result.band or stopping.goal.asks_for_band else None
    estimates = {"pass_rate": estimate, "pass_rate_low": result.low, "pass_rate_high": result.high}
    problem = recorded(with_tally(problem, tally, policy, grader, why, band=result.band, **estimates), policy)
    if result.outcome not in (TOO_HARD, TOO_EASY):
        return Row(problem)
    detail = f"it passed {tally.successes} of {tally.rollouts} rollouts"
    return Row(problem, RowError("too_hard", detail) if result.outcome == TOO_HARD else RowError("too_easy", detail))


def recorded(problem: Problem, policy: Policy) -> Problem:
    """Return the problem with its counts also entered in `model_counts`, under the policy's name."""
    return with_counts_recorded(problem, policy.label, "measured", policy.key)


def with_tally(
    problem: Problem, tally: Tally, policy: Policy, grader: Grader, why: StoppedBy, **estimates: Any
) -> Problem:
    """Return the problem with the tally's counts, and with any doubt that they raise."""
    doubt, rival, votes = tally.doubt, None, None
    if doubt == "suspect_gold" and is_mostly_solved_by_another_model(problem, policy):
        doubt = None
    elif doubt == "suspect_gold":
        rival, votes = tally.rival  # they stay on a row that is not flagged, for those whose model is strong
        if has_support(problem, grader):
            doubt = "truncation" if tally.is_mostly_cut_off else None
    columns = {
        "rollouts": tally.rollouts,
        "successes": tally.successes,
        "truncated": tally.truncated,
        "mean_reward": tally.total_reward / tally.rollouts,
        "partial_rewards": list(tally.partial_rewards) or None,
        "stopped_by": why,
        "doubt": doubt,
        "rival_answer": rival,
        "rival_votes": votes,
    }
    return problem.changed(columns | estimates)
