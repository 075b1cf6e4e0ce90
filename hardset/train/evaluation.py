"""The eval stage: a fixed number of fresh samples for each problem, from one model or two."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

from hardset.curate.suite import Suite
from hardset.data.folder import Output
from hardset.data.problem import Row, unmeasured
from hardset.data.spool import Spool
from hardset.difficulty.scores import mean_rate, paired_change, pass_at
from hardset.errors import HardsetError, RowError
from hardset.rollout.scheduler import schedule
from hardset.rollout.session import Session
from hardset.rollout.solver import Solver
from hardset.rollout.streams import EVAL
from hardset.train.settings import EvalSettings
from hardset.train.stages.evaluate import Estimate, EvalFigures, Score

_SMALL = re.compile(r"aime|amc", re.IGNORECASE)
_ROLES = ("model", "baseline")


class Result(NamedTuple):
    """A result holds one model's totals on one problem."""

    rollouts: int
    successes: int
    truncated: int
    tokens: int
    reward: float
    """The sum of the rollouts' rewards."""


class _Results(NamedTuple):
    model: Result
    baseline: Result | None = None


class _Item(NamedTuple):
    benchmark: str
    row: Row
    results: tuple[Result, ...] = ()
    """The results so far: the model's, and then the baseline's."""


def evaluate(source: Suite, out: Output, session: Session, settings: EvalSettings) -> EvalFigures:
    """Sample every problem with the model and any baseline, and score each benchmark."""

    def rollouts(benchmark: str) -> int:
        if settings.rollouts:
            return settings.rollouts
        usual = 32 if _SMALL.match(benchmark) else 4
        return max((usual, *settings.pass_at))

    def sweep(solver: Solver, items: Iterable[_Item]) -> Spool[_Item]:
        async def work(item: _Item) -> _Item:
            return await _attempted(item, solver, rollouts(item.benchmark))

        done: Spool[_Item] = Spool(out.scratch)
        label = f"eval ({solver.sampler.usage.role})"
        schedule(solver.sampler, items, work, done.append, label=label, total=source.count, scratch=out.scratch)
        return done

    models = [settings, settings.of_the_baseline()] if settings.baseline.model else [settings]
    solvers = [session.solver(each, role) for each, role in zip(models, _ROLES, strict=False)]
    if len({str(solver.sampler.conditions) for solver in solvers}) < len(solvers) and settings.is_remote:
        raise HardsetError(
            "the two models have one name, so they would share samples; set baseline.revision to any label"
        )
    # One model after the other, as only one is held in process at a time.
    done = sweep(solvers[0], (_Item(benchmark, row) for benchmark, row in source.labelled()))
    for solver in solvers[1:]:
        with closing(done):
            done = sweep(solver, done.drain())
    found: dict[str, list[_Results]] = defaultdict(list)
    is_seen, are_all_held_out = False, True
    with closing(done):
        for benchmark, (problem, fault), results in done.drain():
            if fault:
                out.reject(problem, fault)
                continue
            both = _Results(*results)
            found[benchmark].append(both)
            are_all_held_out &= problem.is_held_out
            is_seen |= problem.split == "train" or (problem.phase is not None and not problem.is_held_out)
            own, baseline = both
            counts: dict[str, Any] = {name: getattr(own, name) for name in ("rollouts", "successes", "truncated")}
            counts |= {"pass_rate": own.successes / own.rollouts, "mean_reward": own.reward / own.rollouts}
            problem = replace(unmeasured(problem), **counts, stopped_by="cap")
            out.keep(problem, benchmark=benchmark, baseline_successes=baseline.successes if baseline else None)
    groups = [(name, [rows]) for name, rows in found.items()]
    if len(found) > 1:
        groups.append(("mean", list(found.values())))
    if left_out := source.count - sum(map(len, found.values())):
        out.notes.append(f"Problems that are left out of the scores, for the reasons above: {left_out:,}.")
    if is_seen:
        out.notes.append("Warning: these rows were prepared for training. Hold some out with curate --validation.")
    scores = [_score(name, sets, settings.pass_at, bool(settings.grader)) for name, sets in groups]
    return EvalFigures(scores=scores, held_out=are_all_held_out or None)


async def _attempted(item: _Item, solver: Solver, rollouts: int) -> _Item:
    """Return the item with this solver's result added, or with the reason why it has none."""
    problem, fault = item.row
    try:
        if problem.prefix:
            raise RowError("guided", "its prompt shows part of the solution")
        if fault := fault or await solver.unusable(problem):
            raise fault
        samples, grades = zip(*await solver.graded(problem, rollouts, EVAL), strict=True)
    except RowError as error:
        return item._replace(row=Row(problem, error))
    cut_off, tokens = sum(each.truncated for each in samples), sum(each.completion_tokens for each in samples)
    result = Result(rollouts, sum(map(bool, grades)), cut_off, tokens, sum(each.reward or 0 for each in grades))
    return item._replace(results=(*item.results, result))


def _score(benchmark: str, sets: Sequence[Sequence[_Results]], wanted: Sequence[int], has_own_grader: bool) -> Score:
    """Score one or more sets of problems, each of which counts equally."""
    of_model = [[row.model for row in rows] for rows in sets]
    of_baseline = [[row.baseline for row in rows if row.baseline is not None] for rows in sets]
    fewest = min(results[0].rollouts for results in of_model)
    ks = sorted({1, *(wanted or (2**power for power in range(fewest.bit_length())))})
    measures: dict[str, Callable[[Result], float]] = {f"pass@{k}": partial(_pass_at, k) for k in ks}
    if has_own_grader:
        measures["mean_reward"] = lambda result: result.reward / result.rollouts

    def summary(results: Sequence[Sequence[Result]]) -> dict[str, Estimate | float]:
        found: dict[str, Estimate | float] = {
            name: _estimate(*mean_rate(*(list(map(measure, each)) for each in results)))
            for name, measure in measures.items()
        }
        for name in ("truncated", "tokens"):
            means = (fmean(getattr(result, name) / result.rollouts for result in each) for each in results)
            found[name] = round(fmean(means), 4)
        return found

    def change(measure: Callable[[Result], float]) -> Estimate:
        differences = (
            [measure(model) - measure(baseline) for model, baseline in zip(own, other, strict=True)]
            for own, other in zip(of_model, of_baseline, strict=True)
        )
        return _estimate(*paired_change(*differences))

    score = Score(benchmark=benchmark, problems=sum(map(len, sets)), rollouts=fewest, model=summary(of_model))
    if any(of_baseline):
        score.baseline = summary(of_baseline)
        score.change = {name: change(measure) for name, measure in measures.items()}
    return score


def _pass_at(k: int, result: Result) -> float:
    return pass_at(k, result.rollouts, result.successes)


def _estimate(mean: float, low: float, high: float) -> Estimate:
    return Estimate(mean=round(mean, 4), low=round(low, 4), high=round(high, 4))
