"""Training's own counts of each problem: on its row, and for the report."""

from collections import Counter
from heapq import nlargest
from typing import NamedTuple

from hardset.data.problem import ModelCounts, Problem
from hardset.data.step import Step
from hardset.difficulty.bands import BANDS, band
from hardset.tasks.lookup import task_of
from hardset.train.checkpoints import Checkpoints, counts_over
from hardset.train.recent import FirstAndLast

TRAINING = "training"
"""The name that `model_counts` gives to the policy as it was trained."""
_MOST_SHOWN = 8


class Change(NamedTuple):
    id: str
    question: str
    counts: FirstAndLast


class Learnt(NamedTuple):
    """Holds what was learnt, over the unguided problems that more than one step had."""

    bands: Counter[tuple[str, str]]
    """The number of problems with each pair of bands: that of the first group, and that of the last."""
    most: list[Change]
    """The problems whose pass rate rose the most."""
    headings: tuple[str, ...] = BANDS


def with_training_counts(problem: Problem, counts: FirstAndLast, key: str) -> Problem:
    """Return the problem with its last counts from training added to `model_counts`.

    The counts that its own columns describe stay at the end.
    """
    rollouts, successes = counts.last_rollouts, counts.last_successes
    own = ModelCounts(
        model=TRAINING,
        origin="training",
        rollouts=rollouts,
        successes=successes,
        pass_rate=successes / rollouts,
        band=band(successes, rollouts, guess_rate=task_of(problem).guess_rate(problem)),
        key=key,
        samples=None,
    )
    others = [each for each in problem.model_counts or () if each["key"] != key]
    place = len(others) - 1 if problem.rollouts and others else len(others)
    return problem.changed({"model_counts": [*others[:place], own, *others[place:]]})


def learnt(step: Step, phases: list[int]) -> Learnt | None:
    """Return how the problems' first groups compare with their last, if any had two."""
    saved = Checkpoints(step.folders[0])
    counts = counts_over(saved.record(f"phase-{phase}") for phase in phases)
    rows = (row for table in step.tables("data", ["id", "question", "prefix"]) for row in table.to_pylist())
    bands, gains = Counter[tuple[str, str]](), list[Change]()
    for row in rows:
        if (own := counts.pop(row["id"], None)) and own.steps > 1 and not row["prefix"]:
            bands[band(own.first_successes, own.first_rollouts), band(own.last_successes, own.last_rollouts)] += 1
            change = Change(row["id"], row["question"], own)
            if _gain(change) > 0:
                gains = nlargest(_MOST_SHOWN, [*gains, change], key=_gain)
    return Learnt(bands, gains) if bands else None


def _gain(change: Change) -> float:
    counts = change.counts
    return counts.last_successes / counts.last_rollouts - counts.first_successes / counts.first_rollouts
