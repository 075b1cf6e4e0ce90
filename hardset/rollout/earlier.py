"""The stored rollouts behind a row's `model_counts`, whether hardset sampled them or they were imported."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hardset.data.digest import digest
from hardset.data.manifest import Manifest
from hardset.data.problem import ModelCounts, Problem
from hardset.errors import RowError
from hardset.rollout.request import KEY_FORMAT, Completion, Conditions, Request, conditions
from hardset.rollout.settings import PolicySettings
from hardset.rollout.solver import request_for
from hardset.rollout.store.files import files_of
from hardset.rollout.store.reader import Reader
from hardset.rollout.streams import IMPORTED, SELECT
from hardset.tasks.base import Grader


def imported_conditions(model: str) -> Conditions:
    """Return the conditions that a model's imported samples are stored under.

    No model that hardset samples has such an identity, and no request of its own lacks `max_tokens`.
    """
    return {"format": KEY_FORMAT, "model": f"imported:{model}"}


def imported_key(samples: Sequence[Completion]) -> str:
    """Return the key of imported samples, which is a hash of their content.

    So importing again adds nothing, and nothing goes stale.
    """
    return digest([[each.text, each.reasoning, each.finish_reason] for each in samples])[:32]


def imported_request(its_conditions: Conditions, key: str) -> Request:
    return Request(its_conditions, [{"role": IMPORTED, "content": key}])


def request_of_import(counts: ModelCounts) -> Request:
    return imported_request(imported_conditions(counts["model"]), counts["samples"] or "")


class EarlierRollouts:
    """This reader finds rollouts in `store`, and in the stores that the stages of `lineage` used.

    It may be used from several threads.
    """

    def __init__(self, lineage: Sequence[Manifest], store: Path) -> None:
        self._lineage = lineage
        used = [Path(step.store) for step in reversed(lineage) if step.store]
        places = dict.fromkeys([store, *used, *(store.parent / folder.name for folder in used)])
        self._unopened = list(places)
        self._stores: list[Reader] = []
        self.lost = 0
        """The number of problems whose rollouts were asked for, and are in no store."""
        self.untraced = 0
        """The number of problems whose rollouts were of a policy that is not in the lineage."""
        self._policies: dict[str, tuple[PolicySettings, Conditions] | None] = {}
        self._lock = threading.Lock()

    def samples(self, problem: Problem, counts: ModelCounts) -> list[Completion]:
        """Return the stored samples behind these counts, in order. A count that was only reported has none."""
        if counts["origin"] == "imported":
            request, stream = request_of_import(counts), IMPORTED
        elif counts["origin"] == "measured" and (policy := self._policy(counts["key"])):
            settings, its_conditions = policy
            request, stream = request_for(problem, settings.templates, its_conditions), SELECT
        else:
            if counts["origin"] == "measured":
                self.untraced += 1
            return []
        with self._lock:
            while self._unopened:  # opened only now, as most stages never ask
                folder = self._unopened.pop(0)
                if files_of(folder):
                    self._stores.append(Reader(folder))
            in_each = (store.samples(request, stream, counts["rollouts"]) for store in self._stores)
            found = next(filter(None, in_each), {})
            if not found:
                self.lost += 1
        return [sample for _, sample in sorted(found.items())]

    def shortest_right(self, problem: Problem, counts: ModelCounts, grader: Grader) -> Completion | None:
        """Return the shortest stored sample that is right, if there is one.

        The samples are graded again, so that it is right by this stage's gold and grader.
        """
        finished = (sample for sample in self.samples(problem, counts) if not sample.truncated)
        for sample in sorted(finished, key=lambda each: len(each.reasoning) + len(each.text)):
            with suppress(RowError):
                if grader.grade(sample.text, problem):
                    return sample
        return None

    def close(self) -> None:
        for store in self._stores:
            store.close()

    def _policy(self, key: str) -> tuple[PolicySettings, Conditions] | None:
        """Return how the policy with this key was sampled, if a stage of the lineage did so."""
        if key not in self._policies:
            steps = (step for step in self._lineage if step.policy and step.policy.key == key)
            self._policies[key] = next(filter(None, map(_how_it_sampled, steps)), None)
        return self._policies[key]


def _how_it_sampled(step: Manifest) -> tuple[PolicySettings, Conditions] | None:
    """Return the settings and conditions of the stage's policy, or None if the stage did not sample one."""
    use = next((each for each in step.models if each.role == "policy"), None)
    if use is None:
        return None
    settings = PolicySettings.parse(PolicySettings.pick(step.settings))
    return settings, conditions(use.identity, settings)
