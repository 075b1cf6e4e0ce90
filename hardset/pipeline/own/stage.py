"""The declaration of a user's stage, made from its function or, to describe what it did, from its manifest."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict, Field

from hardset.curate.settings import StageSettings
from hardset.curate.stage import Inherited, Section, Stage, were_read, where_dropped
from hardset.data.figures import Figures, StageFigures
from hardset.errors import brief
from hardset.settings import Function, Options

if TYPE_CHECKING:
    from hardset.curate.source import Source
    from hardset.data.folder import Output
    from hardset.data.manifest import Manifest
    from hardset.data.step import Step
    from hardset.pipeline.own.function import UserFunction
    from hardset.rollout.session import Session


class OwnSettings(StageSettings):
    function: Function
    """The function that the stage runs, as module:function."""
    after: str | None = None
    """The name of the stage to run this one after. Default: the one whose table is above its own."""
    options: Options = Field(default_factory=dict)
    """The table's keys that are the function's parameters."""


class About(Figures):
    description: str
    """The first line of the function's docstring."""
    new_columns: list[str]
    rewritten: int
    """The number of kept rows whose question, gold, solution or tests the function changed."""


class OwnFigures(StageFigures):
    """These are the figures of a user's stage. Those that its function returned keep their own names."""

    model_config = ConfigDict(extra="allow")
    own_stage: About | None = None

    def shown(self) -> dict[str, str]:
        return {name: _as_text(value) for name, value in (self.model_extra or {}).items()}


class OwnStage(Stage[OwnSettings, OwnFigures]):
    settings = OwnSettings
    figures = OwnFigures

    def __init__(self, name: str, function: "UserFunction | None" = None) -> None:
        self.name, self._function = name, function

    def parse(self, own: Mapping[str, Any], inherited: Inherited, where: str = "") -> OwnSettings:
        assert self._function
        ours = [key for key in OwnSettings.model_fields if key != "options"]
        options = self._function.options_among(own, ours, where)
        values = {key: value for key, value in own.items() if key not in options}
        return super().parse(values | {"options": options}, inherited, where)

    def run(self, source: "Source", out: "Output", session: "Session", settings: OwnSettings) -> OwnFigures:
        from hardset.pipeline.own.running import run_function

        assert self._function
        done = run_function(self._function, settings.options, source, out, label=self.name)
        about = About(description=self._function.description, new_columns=done.new_columns, rewritten=done.rewritten)
        return OwnFigures(own_stage=about, **done.figures)

    def is_a_finding(self, reasons: Collection[str]) -> bool:
        return were_read(reasons)

    def summary(self, manifest: "Manifest", figures: OwnFigures) -> Iterator[str]:
        yield from (f"{name}: {text}" for name, text in figures.shown().items())

    def places(self, folder: Path, manifest: "Manifest") -> Mapping[str, Path]:
        return where_dropped(folder, manifest)

    def card(self, manifest: "Manifest", figures: OwnFigures, rows_folder: str | None) -> Iterator[Section]:
        if about := figures.own_stage:
            yield Section("How it was made", "pipeline/own/stage.md.jinja")
            if about.rewritten or manifest.counts.added:
                yield Section("Model-written text", "pipeline/own/text.md.jinja")

    def report(self, step: "Step", figures: OwnFigures) -> Iterator[Section]:
        if figures.own_stage:
            yield Section(self.name, "pipeline/own/stage.html.jinja")


def _as_text(value: Any) -> str:
    """Return a figure as one short line."""
    if isinstance(value, dict):
        return brief(", ".join(f"{key} {_as_text(item)}" for key, item in value.items()))
    if isinstance(value, list):
        return brief(", ".join(map(_as_text, value)))
    if isinstance(value, float):
        return f"{value:,.6g}"
    return f"{value:,}" if type(value) is int else brief(value)
