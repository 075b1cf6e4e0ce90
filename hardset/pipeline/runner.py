"""Running a stage alone, or a recipe's stages in turn."""

import logging
import os
from collections.abc import Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from hardset.curate.mixing.mixture import open_inputs
from hardset.curate.mixing.sources import Inputs
from hardset.curate.read.locate import stage_output
from hardset.curate.settings import StageSettings, array_job
from hardset.curate.stage import AnyStage, Inherited
from hardset.data.folder import CARD, REPORT, claim, write_atomically
from hardset.data.manifest import Manifest
from hardset.data.step import Step
from hardset.errors import HardsetError
from hardset.pipeline.card import data_card
from hardset.pipeline.handing_on import inherited_settings, prompts_not_inherited
from hardset.pipeline.one_stage import Resources, run_stage, templates_of
from hardset.pipeline.own.stage import OwnStage
from hardset.pipeline.recipe import Recipe
from hardset.pipeline.reporting.page import write_report
from hardset.pipeline.reporting.steps import steps_of
from hardset.pipeline.stages import STAGES
from hardset.review.amendments import read_amendments
from hardset.review.copies import write_copies
from hardset.rollout.budget import Budget, caps
from hardset.rollout.engines.pool import Engines, require_engine
from hardset.rollout.prompts import check_prompts, columns_used
from hardset.rollout.settings import Prompting
from hardset.rollout.store.copies import store_of_a_folder

log = logging.getLogger("hardset")


def run_alone(stage: AnyStage, input: Inputs, out: Path, values: Mapping[str, Any]) -> Manifest:
    """Run one stage outside a recipe. Its prompt, sampling and store default to those of its input."""
    values = {key: value for key, value in values.items() if value is not None}
    settings = stage.settings.parse(values)
    joined_rows = getattr(settings, stage.joins_rows_of, None) if stage.joins_rows_of else None
    rows = joined_rows or input
    found = stage_output(rows, STAGES) if isinstance(rows, str) else None
    before = found.manifest if found else None
    if before and before.policy:
        settings = stage.parse(values, Inherited(inherited_settings(before, values)))
    if before and isinstance(settings, Prompting):
        for key in prompts_not_inherited(before):
            if key not in values:
                log.warning("the input was exported with another %s; pass the same --%s", key, key.replace("_", "-"))
    _check(stage, settings, out, otherwise="")
    store = getattr(settings, "store", None) or _store_from_environment()
    if not store and before and before.store:
        store = store_of_a_folder(Path(str(rows)), Path(before.store), says_if_shared=bool(stage.models(settings)))
    store = store or out.resolve().parent / "hardset-store"
    with closing(Engines()) as engines:
        return run_stage(stage, input, out, settings, Resources(store, engines))


def run_recipe(recipe: Recipe, out: Path) -> dict[str, Manifest]:
    """Run a recipe's stages in turn, write its card and its report, and return the manifests by stage."""
    _check_recipe(recipe, out)
    manifests: dict[str, Manifest] = {}
    input, trained = recipe.input, None
    with claim(out, "run", [CARD, REPORT]), closing(Engines()) as engines:
        resources = Resources(store_for(recipe, out), engines, caps(recipe.budget), shown_columns(recipe))
        for name, each in recipe.stages.items():
            stage, settings = each.stage, each.settings
            if stage.scores_trained_model and trained:
                settings = settings.model_copy(update={"model": str(trained), "revision": None})
            manifest = manifests[name] = run_stage(stage, each.own_input or input, out / name, settings, resources)
            trained = stage.trained_model(out / name, stage.figures.of(manifest)) or trained
            if stage.gives_rows:
                input = str(out / name)
                write_atomically(out / CARD, data_card(manifest.lineage(), f"{name}/"))
                write_copies(out, manifest.lineage())
            if not manifest.counts.kept:
                _report(manifests, out)
                raise HardsetError(f"{name} kept no rows; {out / name / 'rejected'} has the reasons")
        _report(manifests, out)
    return manifests


def store_for(recipe: Recipe, out: Path) -> Path:
    return recipe.store or _store_from_environment() or out / "store"


def shown_columns(recipe: Recipe) -> set[str]:
    """Return the input's columns that any of the recipe's prompts shows."""
    all_templates = (
        templates for each in recipe.stages.values() for templates in templates_of(each.stage, each.settings)
    )
    return {name for templates in all_templates for name in columns_used(templates)}


def _check_recipe(recipe: Recipe, out: Path) -> None:
    """Fail before the first stage on what would stop a later one."""
    shared = caps(recipe.budget)
    earlier: list[StageSettings] = []
    for name, each in recipe.stages.items():
        if array_job(each.settings):
            raise HardsetError(f"{name}.shard: a run needs all its rows; use `hardset {name} --shard` in a job array")
        _check(each.stage, each.settings, out / name, otherwise=f", or leave the stage out with --skip {name}")
        if needs := each.stage.check_memory(each.settings, earlier, out / name):
            log.info("%s", needs)
        earlier.append(each.settings)
        for model in each.stage.models(each.settings):
            Budget(shared, model)  # it fails if a price is missing
        if each.own_input:
            each.stage.open_input(each.own_input, each.settings, STAGES)
    _check_columns_of_prompts(recipe)


def _check_columns_of_prompts(recipe: Recipe) -> None:
    """Try the prompts on the input's first rows, up to any stage of the user's, which may add columns."""
    templates = set()
    for each in recipe.stages.values():
        if isinstance(each.stage, OwnStage) or each.own_input:
            break
        templates |= set(filter(columns_used, templates_of(each.stage, each.settings)))
    if templates:
        first = next(iter(recipe.stages.values()))
        problems = list(islice(open_inputs(first.stage, recipe.input, first.settings, STAGES).problems(), 1))
        for each_set in templates:
            check_prompts(problems, each_set)


def _check(stage: AnyStage, settings: StageSettings, out: Path, otherwise: str) -> None:
    """Fail on what would stop the stage. `otherwise` is advice that ends a message about the machine."""
    stage.check(settings)
    if settings.amendments:
        read_amendments(Path(settings.amendments))
    for model in stage.models(settings):
        require_engine(model)
    stage.check_machine(settings, out, otherwise)


def _report(manifests: Mapping[str, Manifest], out: Path) -> None:
    steps = steps_of([Step(manifest, [out / name]) for name, manifest in manifests.items()])
    write_report(steps, out / REPORT, out.resolve().name)


def _store_from_environment() -> Path | None:
    return Path(folder) if (folder := os.environ.get("HARDSET_STORE")) else None
