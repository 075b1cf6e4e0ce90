"""The measure stage: how often the policy solves each problem."""

from array import array
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from itertools import islice
from statistics import fmean
from typing import get_args

from hardset.curate.selection import sampled
from hardset.curate.source import Source
from hardset.data.folder import Output
from hardset.data.problem import Doubt, Problem, Row, unmeasured
from hardset.data.spool import Spool
from hardset.difficulty.accuracy import Accuracy
from hardset.difficulty.gradients import LiveGroupEstimator
from hardset.difficulty.measurer import Measurer, rule_for
from hardset.difficulty.priors.calibration import Calibrated
from hardset.difficulty.priors.survey import survey, turn_to_calibrate
from hardset.difficulty.settings import MeasureSettings
from hardset.difficulty.stages.measure import LiveGroups, MeasureFigures, PredictorScores
from hardset.errors import HardsetError
from hardset.rollout.scheduler import schedule
from hardset.rollout.session import Session

_LOW_RECALL = 0.85


def measure(source: Source, out: Output, session: Session, settings: MeasureSettings) -> MeasureFigures:
    """Sample each problem until its stopping rule is met, and write it with its pass rate and band."""
    if settings.sample and settings.shard:
        raise HardsetError("sample fits one predictor to all the rows, so it cannot be used with shard")
    measurer, calibrated = _prepared(source, out, session, settings)
    chosen = _sample(source, settings.sample, settings.seed) if settings.sample else None
    totals: Counter[str] = Counter()
    before, after = LiveGroupEstimator(), LiveGroupEstimator()
    accuracy = Accuracy() if calibrated or settings.settle == "range" else None
    mean_rewards = array("d")

    async def work(row: Row) -> Row:
        problem = unmeasured(row.problem)
        if chosen is not None and problem.family_id not in chosen:
            return Row(problem, row.fault)
        plain = rule_for(problem, settings)
        row = await (calibrated or measurer).measure(Row(problem, row.fault), plain)
        if accuracy:
            accuracy.add(row.problem, calibrated.rule(problem, plain) if calibrated else plain)
        return row

    def emit(row: Row) -> None:
        problem, fault = out.review.written(row)  # so that the figures are of the rows as they are written
        out.put(problem, fault)
        before.add(problem)
        totals.update(rows=bool(problem.rollouts), rollouts=problem.rollouts or 0, truncated=problem.truncated or 0)
        if not fault:
            after.add(problem)
            if settings.grader and problem.mean_reward is not None:
                mean_rewards.append(problem.mean_reward)
            totals[problem.doubt or ""] += 1

    def each_row(then: Callable[[Row], None]) -> None:
        schedule(measurer.solver.sampler, source, work, then, label="measure", total=source.count, scratch=out.scratch)

    predictor = None
    if chosen is None:
        each_row(emit)
    else:
        predictor = _predict(each_row, emit, out)
    if settings.temperature == 0 and settings.rollouts > 1:
        out.notes.append("Warning: at temperature 0 a problem's rollouts are all alike, so one would have done.")
    if measurer.solver.unanswered:
        out.notes.append(
            f"Rollouts that hold no answer or program, and count as wrong: {measurer.solver.unanswered:,}."
        )
    if totals["truncated"]:
        out.notes.append(
            f"{totals['truncated']:,} of {totals['rollouts']:,} rollouts were cut off at max_tokens="
            f"{settings.max_tokens} and count as wrong."
        )
    size, spread = settings.group_size, before.spread()
    live = LiveGroups(group_size=size, before=before.of_groups(size, spread), after=after.of_groups(size, spread))
    expected = accuracy.expected(spread) if accuracy else None
    if expected and expected.recall is not None and expected.recall < _LOW_RECALL:
        out.notes.append(
            f"Warning: about {1 - expected.recall:.0%} of the problems in the range are expected to have been dropped. "
            "A higher --confidence, or a --prior, keeps more of them."
        )
    return MeasureFigures(
        rollouts=measurer.rollout_counts(fixed=totals["rows"] * settings.rollouts, truncated=totals["truncated"]),
        doubts={doubt: totals[doubt] for doubt in get_args(Doubt)},
        live_groups=live,
        mean_reward=round(fmean(mean_rewards), 4) if mean_rewards else None,
        predictor=predictor,
        prior=calibrated.figures() if calibrated else None,
        expected=expected,
    )


def _prepared(
    source: Source, out: Output, session: Session, settings: MeasureSettings
) -> tuple[Measurer, Calibrated | None]:
    """Open the policy and, if there are priors, learn how they bear on it."""
    found = survey(source, session, settings) if settings.prior else None
    if not found or settings.fixed:
        return Measurer(source, session, settings), None
    with turn_to_calibrate(found, session.store_folder, settings):
        measurer = Measurer(source, session, settings)
        calibrated = Calibrated(found, measurer, session, settings)
        calibrated.calibrate(source, out.scratch)
    return measurer, calibrated


def _sample(source: Source, rows: int, seed: int) -> set[str]:
    """Return the ids of the families that are measured to fit the predictor."""
    from hardset.difficulty.predictor import FOLDS  # scikit-learn is slow to import

    chosen = sampled(Counter(problem.family_id for problem in source.problems()), rows, seed)
    if len(chosen) < 2 * FOLDS:
        raise HardsetError(
            f"a predictor needs {2 * FOLDS} or more families, and the sample has {len(chosen)}; leave out sample"
        )
    return chosen


def _predict(
    each_row: Callable[[Callable[[Row], None]], None], emit: Callable[[Row], None], out: Output
) -> PredictorScores:
    """Measure the sample, fit the predictor to it, and emit every row with its predicted difficulty."""
    from hardset.difficulty.predictor import FOLDS, MOST_ROWS, Predictor, cross_validate

    rows: Spool[Row] = Spool(out.scratch)
    measured: dict[str, Problem] = {}

    def collect(row: Row) -> None:
        rows.append(row)
        problem, fault = row
        if not (fault or problem.prefix) and problem.rollouts and len(measured) < MOST_ROWS:
            measured[problem.id] = problem

    with closing(rows):
        each_row(collect)
        if len({problem.family_id for problem in measured.values()}) < FOLDS:
            raise HardsetError(
                "too few problems of the sample could be measured to fit a predictor; leave out sample to see why"
            )
        held_out, scores = cross_validate(list(measured.values()))
        predictor = Predictor(list(measured.values()))
        known = {problem.id: problem for problem in held_out}
        pending = rows.drain()
        while batch := list(islice(pending, 1000)):
            all_labelled = predictor.label([row.problem for row in batch])
            for (problem, fault), labelled in zip(batch, all_labelled, strict=True):
                guess = known.get(problem.id, labelled)
                if not (fault or problem.prefix):
                    problem = replace(
                        problem, predicted_pass_rate=guess.predicted_pass_rate, predicted_band=guess.predicted_band
                    )
                emit(Row(problem, fault))
    if scores["error"] >= 0.99 * scores["constant_error"]:
        out.notes.append("Warning: the predictor does no better than a constant here, so its labels say little.")
    return PredictorScores(rows=len(measured), **scores)
