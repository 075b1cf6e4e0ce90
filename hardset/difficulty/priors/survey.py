"""What the whole input shows before anything is sampled. Every job of an array finds the same."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from heapq import nsmallest
from math import sqrt
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from hardset.curate.source import Source
from hardset.data.digest import digest
from hardset.difficulty.measurer import rule_for
from hardset.difficulty.priors.features import FeatureCollector, Features
from hardset.difficulty.priors.reading import prior_readers
from hardset.difficulty.settings import MeasureSettings
from hardset.difficulty.stopping import Goal
from hardset.progress import counted
from hardset.rollout.session import Session, policy_key

log = logging.getLogger("hardset")
_FEWEST_IN_FULL, _MOST_IN_FULL = 16, 400
_NEXT_FOR_EACH_IN_FULL, _MOST_NEXT = 10, 4000


class Survey(NamedTuple):
    priors: list[str]
    features: Features
    goals: list[Goal]
    """What is to be found out about each row of the features."""
    in_full: list[str]
    """The ids of the problems that are measured in full."""
    next: list[str]
    """The ids of those that are measured next, and are learnt from too."""


def calibration_size(problems: int) -> int:
    """Return how many problems to measure in full, which is 121 of 7,500.

    A larger set can afford a larger sample, and gains more by it.
    """
    return min(max(round(1.4 * sqrt(problems)), _FEWEST_IN_FULL), _MOST_IN_FULL)


def survey(source: Source, session: Session, settings: MeasureSettings) -> Survey | None:
    """Read the priors of every row, and choose the samples. Returns None if there are no priors or no rows for them."""
    whole = source.whole()
    if not (readers := prior_readers(whole, settings.prior, policy_key(settings, session.grader))):
        return None
    collector, goals = FeatureCollector(readers), []
    for problem, fault in counted("measure (priors)", whole, whole.count):
        if not (fault or problem.prefix or problem.id in collector.places):
            collector.add(problem)
            goals.append(rule_for(problem, settings).goal)
    size = settings.calibration_rows or calibration_size(len(goals))
    both = size + min(_NEXT_FOR_EACH_IN_FULL * size, _MOST_NEXT)
    chosen = nsmallest(both, collector.places, key=lambda name: digest(["calibration", settings.seed, name]))
    return Survey(list(readers), collector.features(), goals, chosen[:size], chosen[size:]) if goals else None


@contextmanager
def turn_to_calibrate(found: Survey, store: Path, settings: MeasureSettings) -> Iterator[None]:
    """Wait for this job's turn to calibrate. Open the store within this.

    The jobs of an array need the same samples, so one buys them and the others wait.
    """
    if not settings.shard:
        yield
        return
    store.mkdir(parents=True, exist_ok=True)
    lock = FileLock(store / f"calibration-{digest([settings.model, settings.revision, found.in_full])[:16]}.lock")
    try:
        lock.acquire(timeout=10)
    except Timeout:
        log.warning("waiting for another job of the array to measure the problems that the priors are learnt from")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
