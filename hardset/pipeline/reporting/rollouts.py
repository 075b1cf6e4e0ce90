"""The stored samples behind a row's counts. Nothing is bought, and no user's grader is imported."""

import logging
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from hardset.data.problem import Problem
from hardset.data.step import Step
from hardset.errors import HardsetError
from hardset.pipeline.stages import stage_of
from hardset.rollout.earlier import request_of_import
from hardset.rollout.request import Completion, Request, conditions
from hardset.rollout.settings import PolicySettings
from hardset.rollout.solver import request_for
from hardset.rollout.store.files import files_of
from hardset.rollout.store.reader import Outcome, Reader
from hardset.rollout.streams import IMPORTED, REPORT
from hardset.tasks.grader import BuiltInGrader
from hardset.verify.settings import Grading

log = logging.getLogger("hardset")


class Rollout(NamedTuple):
    number: int
    sample: Completion
    verdict: str | None
    detail: str | None


class _StoredAs(NamedTuple):
    """This says where in the store a row's samples are, and how they were graded."""

    request: Request
    stream: str
    grading: Grading


class Rollouts:
    """This reads rows' rollouts from their stages' stores, and keeps those open until it is closed."""

    def __init__(self) -> None:
        self._stores: dict[Path, Reader | None] = {}
        self._settings: dict[int, PolicySettings] = {}

    def of(self, step: Step, problem: Problem) -> list[Rollout]:
        """Return the rollouts behind a problem's counts: none if the stage sampled none, or its store has gone."""
        if not (stage_of(step.manifest).stream and problem.rollouts):
            return []
        try:
            stored = self._stored_as(step, problem)
            if not stored:
                return []
            store = self._store(step)
            if not store:
                return []
            request, stream, grading = stored
            samples = store.samples(request, stream, problem.rollouts)
            tasks = [] if grading.grader else BuiltInGrader(grading).keys_of_all_rules(problem)
            known = next(filter(None, (store.outcomes(request, stream, task, problem.rollouts) for task in tasks)), {})
        except HardsetError as error:
            log.warning("rollouts are left out: %s", error)
            return []
        rollouts = []
        for number, sample in sorted(samples.items()):
            grade = Outcome(*known[number]).grade_of(sample) if number in known else None
            if grade is None:
                rollouts.append(Rollout(number, sample, verdict=None, detail=None))
            else:
                rollouts.append(Rollout(number, sample, grade.verdict, grade.detail))
        return rollouts

    def close(self) -> None:
        for store in filter(None, self._stores.values()):
            store.close()

    def _stored_as(self, step: Step, problem: Problem) -> _StoredAs | None:
        """Return the request and the stream of the samples behind a problem's counts, and how they were graded."""
        manifest, policy = step.manifest, step.manifest.policy
        if problem.stopped_by == "imported" and problem.model_counts and policy:
            grading = Grading.parse(Grading.pick(policy.settings) | {"grader": policy.grader})
            return _StoredAs(request_of_import(problem.model_counts[-1]), IMPORTED, grading)
        use = next((use for use in manifest.models if use.role in ("policy", "model")), None)
        if not use:
            return None
        if id(manifest) not in self._settings:
            self._settings[id(manifest)] = PolicySettings.parse(PolicySettings.pick(manifest.settings))
        settings = self._settings[id(manifest)]
        stream = REPORT if problem.prefix else stage_of(manifest).stream
        request = request_for(problem, settings.templates, conditions(use.identity, settings))
        return _StoredAs(request, stream or "", settings)

    def _store(self, step: Step) -> Reader | None:
        """Open the stage's store where it was or, if the stage's folder has been moved, beside that folder."""
        was = Path(step.manifest.store or "store")
        places = [was]
        if step.folder:
            places.append(step.folder.absolute().parent / was.name)
        folder = next(filter(files_of, places), None)
        if not folder:
            return None
        if folder not in self._stores:
            self._stores[folder] = None
            try:
                self._stores[folder] = Reader(folder)
            except HardsetError as error:
                log.warning("rollouts are left out: %s", error)
        return self._stores[folder]


def varied(rollouts: list[Rollout], most: int) -> list[Rollout]:
    """Choose one rollout of each verdict before a second of any, and a correct one first in each turn."""
    seen: Counter[str | None] = Counter()
    turns = {}
    for rollout in rollouts:
        turns[rollout.number] = seen[rollout.verdict]
        seen[rollout.verdict] += 1
    ranked = sorted(rollouts, key=lambda each: (turns[each.number], each.verdict != "correct"))
    return sorted(ranked[:most])
