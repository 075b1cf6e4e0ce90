"""Measuring a row again from the samples that the store has. No model is asked."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from hardset.data.figures import StageFigures
from hardset.data.manifest import Manifest, Policy
from hardset.data.problem import Problem, Row
from hardset.difficulty.measurer import concluded, rule_for
from hardset.difficulty.settings import MeasureSettings
from hardset.difficulty.tally import Tally
from hardset.errors import RowError
from hardset.rollout.request import conditions
from hardset.rollout.settings import INHERITED_SETTINGS
from hardset.rollout.solver import TRUNCATED, request_for
from hardset.rollout.store.files import files_of
from hardset.rollout.store.reader import Reader
from hardset.rollout.streams import SELECT
from hardset.tasks.base import Grader
from hardset.verify.settings import Grading

_SHAPING_VERDICTS = ("grader", *(name for name in Grading.model_fields if name in INHERITED_SETTINGS))


class Regrader:
    """Measures a row again from its stored samples.

    It follows the stopping rule that the rows were measured with, so its result is the one that `measure` would get.
    """

    def __init__(self, store: Reader, identity: str, policy: Policy, settings: MeasureSettings, grader: Grader) -> None:
        self._store, self._policy, self._settings, self._grader = store, policy, settings, grader
        self._conditions = conditions(identity, settings)

    @classmethod
    def open(cls, lineage: Sequence[Manifest], stores: Sequence[Path], grading: Grading, grader: Grader) -> Self | str:
        """Open a regrader on the first of `stores` that is there, or say why the stored samples cannot be used."""
        policy = lineage[-1].policy
        if policy and policy.origin != "measured":
            return "their counts were imported (`hardset ingest` with this folder as --problems grades rollouts again)"
        measuring = [step for step in lineage if step.policy == policy and StageFigures.of(step).rollouts]
        if not measuring:
            measuring = [step for step in lineage if StageFigures.of(step).rollouts][-1:]
        # The first of them chose the range of pass rates, if any did. The later ones only add samples.
        with_a_range = [step for step in measuring if "min_pass_rate" in step.settings]
        step = next(reversed(with_a_range or measuring), None)
        identity = next((use.identity for use in step.models if use.role == "policy"), None) if step else None
        if step is None or identity is None or step.policy is None:
            return "no stage says how they were measured"
        settings = MeasureSettings.parse(MeasureSettings.pick(step.settings))
        for name in _SHAPING_VERDICTS:
            if getattr(settings, name) != getattr(grading, name):
                return f"they were measured with another --{name.replace('_', '-')}"
        if not (folder := next(filter(files_of, stores), None)):
            return "their store was not found"
        return cls(Reader(folder), identity, step.policy, settings, grader)

    def measured(self, problem: Problem) -> Row | None:
        """Return the row with its counts, or None if the rule asks for samples that the store lacks."""
        settings = self._settings
        stopping = rule_for(problem, settings)
        tally = Tally.of(problem)
        try:
            request = request_for(problem, settings.templates, self._conditions)
            while size := stopping.next_look(tally.rollouts, tally.successes):
                samples = self._store.samples(request, SELECT, size, tally.rollouts)
                if len(samples) < size - tally.rollouts:
                    return None
                in_order = [sample for _, sample in sorted(samples.items())]
                tally.add(
                    problem,
                    [TRUNCATED if each.truncated else self._grader.grade(each.text, problem) for each in in_order],
                )
        except RowError:  # a user's grader failed, which `measure` will report
            return None
        return concluded(problem, tally, stopping, self._policy, self._grader)

    def close(self) -> None:
        self._store.close()
