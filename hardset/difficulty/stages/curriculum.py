"""The declaration of `curriculum`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from hardset.curate.stage import Section, Stage
from hardset.data.figures import Figures, StageFigures
from hardset.difficulty.settings import CurriculumSettings
from hardset.difficulty.stages.measure import MEASURE, pass_rates
from hardset.rollout.streams import SELECT

if TYPE_CHECKING:
    from hardset.data.manifest import Manifest
    from hardset.data.step import Step


class Phase(Figures):
    problems: int
    steps: int
    group_size: int
    token_limit: int | None
    live_groups: float | None


class CurriculumFigures(StageFigures):
    phases: list[Phase]
    """The phases in order, with the broad stage first."""
    trained: int
    """The last phase that the model had been trained on."""


class Curriculum(Stage[CurriculumSettings, CurriculumFigures]):
    name = "curriculum"
    description = "Mark nested hard-focus phases (DRIVE)."
    function = "hardset.difficulty.curriculum:curriculum"
    settings = CurriculumSettings
    figures = CurriculumFigures
    main_settings = ("keep", "model", "base_url", "steps", "group_size")
    stream = SELECT
    next_command = "prefix"

    def for_a_sample(self, settings: CurriculumSettings, scale: float) -> CurriculumSettings:
        if settings.keep[0] < 1:  # the sizes are shares, which hold for a sample too
            return settings
        return settings.model_copy(update={"keep": tuple(max(round(size / scale), 1) for size in settings.keep)})

    def summary(self, manifest: "Manifest", figures: CurriculumFigures) -> Iterator[str]:
        for number, phase in enumerate(figures.phases):
            line = f"phase {number}: problems {phase.problems:,}, steps {phase.steps:,}, groups of {phase.group_size}"
            if phase.live_groups is not None:
                line += f", of which about {phase.live_groups:.0%} will be live"
            yield line

    def headline(self, manifest: "Manifest", figures: CurriculumFigures) -> list[str]:
        return [f"problems in each phase: {', '.join(f'{phase.problems:,}' for phase in figures.phases)}"]

    def card(self, manifest: "Manifest", figures: CurriculumFigures, rows_folder: str | None) -> Iterator[Section]:
        yield Section("Using it", "difficulty/stages/phases.md.jinja", replaces_earlier=True)

    def report(self, step: "Step", figures: CurriculumFigures) -> Iterator[Section]:
        if not any(earlier.stage == MEASURE.name for earlier in step.manifest.history):
            yield from pass_rates(step)
        yield Section("Phases", "difficulty/stages/phases.html.jinja")


CURRICULUM = Curriculum()
