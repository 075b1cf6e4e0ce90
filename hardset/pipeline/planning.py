"""What a recipe is expected to buy, worked out before anything is."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from hardset.curate.mixing.mixture import open_inputs
from hardset.curate.mixing.sources import Inputs
from hardset.curate.selection import sampled
from hardset.curate.settings import Reading
from hardset.curate.source import Source
from hardset.curate.stage import OwnRollouts
from hardset.data.figures import StageFigures
from hardset.data.manifest import Manifest, Tokens
from hardset.data.shards import ShardWriter
from hardset.errors import HardsetError
from hardset.pipeline.forecast import Forecast, ForecastSession
from hardset.pipeline.one_stage import Resources, check_reading, run_stage
from hardset.pipeline.recipe import Recipe, RecipeStage
from hardset.pipeline.runner import shown_columns, store_for
from hardset.pipeline.stages import STAGES
from hardset.rollout.budget import caps
from hardset.rollout.engines.pool import Engines
from hardset.rollout.session import CALIBRATION

log = logging.getLogger("hardset")
MOST_ROWS = 2000
"""The size of the sample on which a larger set is planned."""


@dataclass(frozen=True)
class StagePlan:
    """A plan says what one stage is expected to buy."""

    stage: str
    rows: int
    """The number of input rows."""
    samples: int = 0
    """The number of samples that the stage is expected to buy."""
    stored: int = 0
    """The number of samples that the stage uses and the store already has."""
    fixed: int | None = None
    """The number of samples that the stage would buy with the full count for every problem in every stage."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    most_completion_tokens: int = 0
    """The completion tokens if every sample ran to its limit."""
    cost: float | None = None
    knows_lengths: bool = True
    """This is False if the store had no sample to go by, so that half the limit was assumed."""
    tasks: dict[str, int] = field(default_factory=dict)
    """The number of rows that the stage is expected to keep, by their task."""
    memory: str | None = None
    """For a stage that trains, a sentence on the memory that it needs on this machine."""


class _Sample(NamedTuple):
    """A sample is the rows that a stage is planned on."""

    input: Inputs
    scale: float
    """The number of real rows that each row of the sample stands for."""


def plan_recipe(recipe: Recipe, out: Path | None) -> list[StagePlan]:
    """Return the plan of each stage, and warn if the run is expected to reach its budget."""
    for each in recipe.stages.values():
        each.stage.check(each.settings)
    with TemporaryDirectory() as folder, closing(Engines()) as engines:
        planner = _Planner(recipe, store_for(recipe, out or Path(folder)), Path(folder), engines)
        plans = [planner.plan(each) for each in recipe.stages.values()]
    plans = [replace(plan, memory=_memory(recipe, place, out)) for place, plan in enumerate(plans)]
    expected = {"tokens": planner.bought_tokens, "dollars": sum(each.cost or 0 for each in plans)}
    for cap in caps(recipe.budget):
        if expected[cap.unit] > cap.limit:
            log.warning("the run is expected to stop at budget_%s before it ends; it can be run again", cap.unit)
    return plans


def _memory(recipe: Recipe, place: int, out: Path | None) -> str | None:
    """Check a training stage's setup as `run` would. A fault is only a warning: the run may be on another machine."""
    *earlier, each = list(recipe.stages.values())[: place + 1]
    if not each.stage.trains:
        return None
    try:
        each.stage.check_machine(each.settings, (out or Path("run")) / each.stage.name, otherwise="")
        return each.stage.check_memory(each.settings, [own.settings for own in earlier], None)
    except HardsetError as error:
        log.warning("`run` would stop on this machine: %s", error)
        return None


class _Planner:
    """A planner runs a recipe's stages in turn against a stand-in for every model."""

    def __init__(self, recipe: Recipe, store: Path, scratch: Path, engines: Engines) -> None:
        self._store, self._scratch, self._engines = store, scratch, engines
        self._rows = _Sample(recipe.input, scale=1)
        self._shown_columns = shown_columns(recipe)
        self._forecast = Forecast()
        self._last: Manifest | None = None
        self._has_trained = False
        self.bought_tokens = 0

    def plan(self, each: RecipeStage) -> StagePlan:
        """Return one stage's plan, and keep its rows as the input of the next."""
        stage, settings, name = each.stage, each.settings, each.stage.name
        input, scale = _Sample(each.own_input, scale=1) if each.own_input else self._rows
        changes: dict[str, Any] = {"store": None} if hasattr(settings, "store") else {}
        whole = None
        if stage.is_planned_on_a_sample and scale == 1:
            source = open_inputs(stage, input, settings, STAGES)
            if source.count > MOST_ROWS:
                check_reading(stage, source, settings, self._shown_columns)
                self._rows = _sampled(source, self._scratch / f"{name}-sample")
                input, scale = self._rows
                changes |= Reading().model_dump()  # the sample is in hardset's own columns
                whole = source
        if stage.scores_trained_model and self._has_trained:  # a name for that model, which has no samples yet
            changes |= {"engine": "openai", "revision": "trained"}
        store = getattr(settings, "store", None) or self._store
        if scale > 1:
            settings = stage.for_a_sample(settings, scale)
        settings = settings.model_copy(update=changes)
        if stage.trains:
            self._has_trained = True
            source = open_inputs(stage, input, settings, STAGES)
            rollouts = stage.own_rollouts(source, settings, self._last or source.manifest)
            return _in_process(name, round(source.count * scale), rollouts, self._forecast)
        if not store.expanduser().is_dir():
            store = self._scratch / "store"
        self._forecast.priors = getattr(settings, "prior", ())
        open_session = partial(ForecastSession, self._forecast)
        resources = Resources(store, self._engines, [], self._shown_columns, whole, open_session)
        self._last = run_stage(stage, input, self._scratch / name, settings, resources)
        if not self._last.counts.kept:
            raise HardsetError(f"{name} would keep no rows: {', '.join(self._last.counts.reasons)}")
        if stage.gives_rows:
            self._rows = _Sample(str(self._scratch / name), scale)
        plan = _expected(self._last, scale, self._forecast)
        self.bought_tokens += plan.prompt_tokens + plan.completion_tokens
        return plan


def _sampled(source: Source, folder: Path) -> _Sample:
    """Write a sample of whole families to the folder, and return it."""
    families = Counter(problem.family_id for problem in source.problems())
    chosen = sampled(families, MOST_ROWS, seed=1)
    writer = ShardWriter(folder / "train", source.extra, (), 1 << 28)
    for problem in source.problems():
        if problem.family_id in chosen:
            writer.write(problem)
    writer.finish()
    return _Sample(str(folder), scale=families.total() / max(writer.rows, 1))


def _expected(manifest: Manifest, scale: float, forecast: Forecast) -> StagePlan:
    """Return a stage's plan, by scaling up what it bought of the stand-in for the sample."""
    # What was sampled beyond the rows of the sample is already stood for by those rows.
    uses = [use for use in manifest.models if use.role != CALIBRATION]
    bought = sum((use.bought for use in uses), Tokens())
    figures = StageFigures.of(manifest)
    buying = [(use.bought.samples, forecast.lengths[use.role]) for use in uses if use.bought.samples]
    return StagePlan(
        stage=manifest.stage,
        rows=round(manifest.counts.input * scale),
        samples=round(bought.samples * scale),
        stored=round(sum(use.reused.samples for use in uses) * scale),
        fixed=round(figures.rollouts.fixed * scale) if figures.rollouts else None,
        prompt_tokens=round(bought.prompt * scale),
        completion_tokens=round(bought.completion * scale),
        most_completion_tokens=round(sum(samples * length.limit for samples, length in buying) * scale),
        cost=sum(use.cost or 0 for use in uses) * scale if manifest.cost else manifest.cost,
        knows_lengths=all(length.is_from_store for _, length in buying),
        tasks={task: round(rows * scale) for task, rows in (figures.tasks or {}).items()},
    )


def _in_process(name: str, rows: int, rollouts: Sequence[OwnRollouts], forecast: Forecast) -> StagePlan:
    """Return the plan of a stage that generates its rollouts in process, where they have no price."""
    length = forecast.lengths.get("policy")

    def expected_tokens(limit: int) -> int:
        return min(length.expected, limit) if length else limit // 2

    return StagePlan(
        stage=name,
        rows=rows,
        samples=sum(each.samples for each in rollouts),
        completion_tokens=sum(each.samples * expected_tokens(each.token_limit) for each in rollouts),
        most_completion_tokens=sum(each.samples * each.token_limit for each in rollouts),
        knows_lengths=bool(length and length.is_from_store),
    )
