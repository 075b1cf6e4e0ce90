"""Each phase's steps, group size and token limit: the trainer's own, else those that `curriculum` set."""

from collections.abc import Mapping, Sequence
from typing import Any

from hardset.curate.settings import StageSettings
from hardset.data.manifest import Manifest
from hardset.difficulty.hard_focus import for_phase
from hardset.difficulty.settings import CurriculumSettings
from hardset.difficulty.stages.curriculum import CURRICULUM, CurriculumFigures
from hardset.train.settings import TrainSettings


def phase_settings(settings: TrainSettings, manifest: Manifest | None, phase: int) -> TrainSettings:
    """Return the settings with one value each for `steps` and `group_size`, and the phase's limit as `max_tokens`."""
    earlier = [step for step in (manifest.lineage() if manifest else []) if step.stage == CURRICULUM.name]
    planned = dict(for_phase(CurriculumFigures.of(earlier[-1]).phases, phase)) if earlier else {}
    return _of_phase(settings, phase, planned)


def phases_of_a_recipe(settings: TrainSettings, earlier: Sequence[StageSettings]) -> list[TrainSettings]:
    """Return each phase's settings, before any stage has run."""
    curricula = [each for each in earlier if isinstance(each, CurriculumSettings)]
    if not curricula:
        return [_of_phase(settings, 0, {})]
    last, found = curricula[-1], []
    for phase in range(len(last.keep) + 1):
        lists = {"steps": last.steps, "group_size": last.group_size, "token_limit": last.token_limits}
        found.append(_of_phase(settings, phase, {key: for_phase(own, phase) for key, own in lists.items() if own}))
    return [each for each in found if each.steps[0]]


def _of_phase(settings: TrainSettings, phase: int, planned: Mapping[str, Any]) -> TrainSettings:
    """Return one phase's settings. What the user set for `train` wins over what the curriculum `planned`."""
    values: dict[str, Any] = {}
    for name in ("steps", "group_size"):
        own = for_phase(getattr(settings, name), phase)
        value = own if name in settings.model_fields_set else planned.get(name, own)
        values[name] = (value,)
    limit = for_phase(settings.token_limits, phase) if settings.token_limits else planned.get("token_limit")
    return settings.model_copy(update={**values, "max_tokens": limit or settings.max_tokens})
