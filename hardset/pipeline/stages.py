"""The stages there are. Each is declared beside its code, and nothing else in this folder names one."""

import re
from copy import copy
from typing import TYPE_CHECKING

from hardset.augment.stages.audit import AUDIT
from hardset.augment.stages.augment import AUGMENT
from hardset.augment.stages.prefix import PREFIX
from hardset.curate.stage import AnyStage
from hardset.curate.stages.curate import CURATE
from hardset.curate.stages.export import EXPORT
from hardset.curate.stages.grade import GRADE
from hardset.curate.stages.select import SELECT
from hardset.difficulty.stages.curriculum import CURRICULUM
from hardset.difficulty.stages.measure import MEASURE
from hardset.difficulty.stages.sft import SFT
from hardset.ingest.stages.ingest import INGEST
from hardset.pipeline.own.stage import OwnStage
from hardset.review.stages.amend import AMEND
from hardset.train.stages.evaluate import EVALUATE
from hardset.train.stages.train import TRAIN

if TYPE_CHECKING:
    from hardset.data.manifest import Manifest

_IN_ORDER: list[AnyStage] = [INGEST, CURATE, AUGMENT, MEASURE, CURRICULUM, PREFIX, EXPORT, TRAIN, EVALUATE]
_IN_ORDER += [GRADE, SFT, AUDIT, AMEND, SELECT]
STAGES = {stage.name: stage for stage in _IN_ORDER}
"""The built-in stages by name, in the order in which a recipe runs them."""


def stage_of(manifest: "Manifest") -> AnyStage:
    """Return the stage that wrote a manifest. A user's own is described from the manifest alone, and never imported."""
    built_in = None if "function" in manifest.settings else stage_named(manifest.stage)
    return built_in or OwnStage(manifest.stage)


def stage_named(name: str) -> AnyStage | None:
    """Return the built-in stage of that name. The second of a recipe's stages of one kind is NAME-2, and so on."""
    numbered = re.fullmatch(r"(.+)-\d+", name)
    repeated = STAGES.get(numbered[1]) if numbered else None
    if repeated and repeated.stands_anywhere:
        return repeated
    return STAGES.get(name)


def under_name(stage: AnyStage, name: str) -> AnyStage:
    """Return the stage under the name that its table, its folder and its manifest have in one recipe."""
    renamed = copy(stage)
    renamed.name = name
    return renamed
