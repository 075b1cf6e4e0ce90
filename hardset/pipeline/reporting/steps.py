"""The stages behind a folder, in the order in which they ran."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from hardset.curate.read.locate import stage_output
from hardset.data.digest import digest
from hardset.data.manifest import Manifest
from hardset.data.parts import check_whole
from hardset.data.step import Step
from hardset.errors import HardsetError
from hardset.pipeline.stages import STAGES, stage_of


class _Identity(NamedTuple):
    stage: str
    input: str
    result: str


def steps_in(folder: Path) -> list[Step]:
    """Return the stages behind a folder, in the order in which they ran.

    For a stage's folder, they are those that led to it. For a run's, or any that holds stages' folders, they are all
    that it holds.
    """
    if step := _step_at(folder):
        return steps_of([step])
    found = [Step(each, [place]) for place in sorted(folder.glob("*/")) if (each := Manifest.read(place))]
    if not found:
        raise HardsetError(f"{folder} holds no finished stage; give the --out of a run or of a stage")
    for step in found:
        check_whole(step.folder, step.manifest.parts)
    return steps_of(found)


def _step_at(place: Path) -> Step | None:
    """Return the stage whose output is in this folder, or None if there is none."""
    found = stage_output(str(place), STAGES)
    if not found:
        return None
    folders = dict.fromkeys(file.parents[1] for file in found.files)
    return Step(found.manifest, list(folders))


def _earlier(manifest: Manifest, places: Sequence[Path]) -> Step:
    """Return an earlier stage with its folder, if one of these places still holds it unchanged."""
    for place in places:
        with suppress(HardsetError):  # it has been changed since
            if (step := _step_at(place)) and _identity(step.manifest) == _identity(manifest):
                return step
    return Step(manifest, [])


def steps_of(found: Sequence[Step]) -> list[Step]:
    """Return these stages and those before them, in the order in which they ran.

    The earlier stages' folders are looked for beside these, and where they were read from.
    """
    steps = {_identity(step.manifest): step for step in found}
    for step in found:
        for earlier, later in pairwise(step.manifest.lineage()):
            if (identity := _identity(earlier)) not in steps:
                given = Path(later.input.name)
                steps[identity] = _earlier(earlier, [step.folders[0].absolute().parent / given.name, given])
    depths = {_identity(each): depth for step in found for depth, each in enumerate(step.manifest.lineage())}
    order = {name: place for place, name in enumerate(STAGES)}

    def place_in_run(identity: _Identity) -> tuple[bool, int, int]:
        is_last = stage_of(steps[identity].manifest).scores_trained_model  # its input may be another than the run's
        return is_last, depths[identity], order.get(identity.stage, len(order))

    return [steps[identity] for identity in sorted(steps, key=place_in_run)]


def _identity(manifest: Manifest) -> _Identity:
    """Tell two runs of a stage apart. Two that train can differ in nothing but what they learnt."""
    rows = [shard.sha256 for shard in manifest.shards]
    learnt = manifest.stats if stage_of(manifest).trains else None
    return _Identity(manifest.stage, manifest.input.fingerprint, digest([rows, learnt]))
