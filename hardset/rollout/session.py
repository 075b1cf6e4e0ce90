"""One stage's use of models: the store, the grader, the samplers, and the bill."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

from hardset.data.digest import digest
from hardset.data.manifest import ModelUsage, Policy
from hardset.errors import require_extra
from hardset.rollout.budget import Cap
from hardset.rollout.engines.pool import Engines
from hardset.rollout.identity import identify
from hardset.rollout.request import conditions
from hardset.rollout.sampler import Sampler
from hardset.rollout.settings import INHERITED_SETTINGS, Generation, PolicySettings, Solving
from hardset.rollout.solver import Solver
from hardset.rollout.store.writer import Store
from hardset.tasks.base import Grader
from hardset.tasks.grader import open_grader
from hardset.verify.settings import Grading

CALIBRATION = "calibration"
"""The role under which the policy is sampled on problems that a stage learns from, and that are not among its rows."""


class Session:
    """A Session holds one stage's store, grader and samplers.

    It opens nothing until it is needed, so a stage that samples nothing makes no store.
    """

    def __init__(self, store_folder: Path, engines: Engines, grading: Grading, caps: Sequence[Cap] = ()) -> None:
        self.store_folder = store_folder
        self.engines = engines
        self.policy: Policy | None = None
        """The policy, once the stage has asked for it."""
        self.stage = ""
        """The name of the stage that this session is for."""
        self.shard = ""
        """The job's shard, if this is one job of an array."""
        self._grading = grading
        self._caps = caps
        self._samplers: list[Sampler] = []

    @cached_property
    def grader(self) -> Grader:
        if address := getattr(self._grading, "ray_address", None):
            require_extra("ray", "a Ray address")
            from hardset.rollout.cluster.graders import ClusterGrader

            return ClusterGrader(address, Grading.parse(Grading.pick(dict(self._grading))))
        return open_grader(self._grading)

    @cached_property
    def threads(self) -> ThreadPoolExecutor:
        """Return the threads for grading, with a few more for quick checks while every worker is busy."""
        return ThreadPoolExecutor(self.grader.workers + 4)

    @cached_property
    def store(self) -> Store:
        return Store(self.store_folder, self.shard)

    def sampler(self, settings: Generation, role: str) -> Sampler:
        self._samplers.append(self._new_sampler(settings, role))
        return self._samplers[-1]

    def solver(self, settings: Solving, role: str) -> Solver:
        return Solver(self.sampler(settings, role), settings.templates, self.grader, self.threads)

    def policy_solver(self, settings: PolicySettings) -> Solver:
        """Return a solver for the policy, and record that policy for the manifest."""
        solver = self.solver(settings, "policy")
        self.policy = Policy(
            key=policy_key(settings, self.grader, solver.sampler.identity),
            model=settings.model or "",
            grader=settings.grader,
            settings=settings.model_dump(mode="json", include={*INHERITED_SETTINGS, "revision", "extra_body"}),
        )
        return solver

    def usage(self) -> list[ModelUsage]:
        return [sampler.usage.model_copy(update={"cost": _cost(sampler)}) for sampler in self._samplers]

    def warnings(self) -> list[str]:
        """Return what was said of the servers and the store, as notes for the manifest."""
        said = (text for sampler in self._samplers for text in sampler.watch.warnings.values())
        return [f"Warning: {text}." for text in dict.fromkeys(said)]

    def reported(self) -> None:
        """Tell the samplers that their usage is now in a manifest."""
        for sampler in self._samplers:
            sampler.reported()

    def close(self) -> None:
        if "threads" in self.__dict__:
            self.threads.shutdown(wait=False, cancel_futures=True)  # closing the grader ends those that are at work
        if "grader" in self.__dict__:
            self.grader.close()
        if "store" in self.__dict__:
            self.store.close()

    def _new_sampler(self, settings: Generation, role: str) -> Sampler:
        if settings.batch:
            require_extra("batch", "the Batch API")
            from hardset.rollout.batch.sampler import BatchSampler

            return BatchSampler(settings, role, self.store, self.engines, self._caps, self.stage)
        return Sampler(settings, role, self.store, self.engines, self._caps)


def policy_key(settings: PolicySettings, grader: Grader, identity: str | None = None) -> str:
    """Hash all that a pass rate depends on: the model, its sampling, the prompt and the grader."""
    prompting = settings.model_dump(include={"prompt", "code_prompt", "system"})
    if settings.choice_prompt:  # left out otherwise, so that the key of a set without it stays as stored
        prompting["choice_prompt"] = settings.choice_prompt
    return digest([conditions(identity or identify(settings), settings), prompting, grader.version])[:32]


def _cost(sampler: Sampler) -> float | None:
    settings, bought = sampler.settings, sampler.usage.bought
    if settings.input_price is None and settings.output_price is None:
        return None
    return settings.dollars(bought.prompt, bought.completion)
