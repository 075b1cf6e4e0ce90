"""The rows of several sources, one source after another."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from hardset.curate.mixing.sources import Inputs, SourceSettings
from hardset.curate.read.layouts import Layout
from hardset.curate.settings import StageSettings
from hardset.curate.source import Source
from hardset.data.digest import digest
from hardset.data.manifest import Input, MixedSource
from hardset.errors import HardsetError

if TYPE_CHECKING:
    from hardset.curate.stage import AnyStage


def open_inputs(stage: "AnyStage", inputs: Inputs, settings: StageSettings, stages: Mapping[str, "AnyStage"]) -> Source:
    """Open one input or a mix, each source as the stage would open it alone."""
    if isinstance(inputs, str):
        return stage.open_input(inputs, settings, stages)
    if stage.scores_trained_model:
        raise HardsetError(f"{stage.name} does not read sources; give its benchmarks as its own input")
    if stage.joins_rows_of:
        raise HardsetError(
            f"{stage.name} reads one input, and no [[sources]]; run it on each source before mixing them"
        )
    opened = []
    for each in inputs:
        try:
            opened.append(stage.open_input(each.input, settings.model_copy(update=each.reading()), stages))
        except HardsetError as error:
            raise HardsetError(f"the source {each.name}: {error}") from None
    return Mixture(inputs, opened, settings)


class Mixture(Source):
    """A Mixture reads several sources as one input, and puts each source's name in its rows' `source`.

    An input's own column of sources passes through.
    """

    def __init__(self, mix: Sequence[SourceSettings], opened: Sequence[Source], settings: StageSettings) -> None:
        self._sources = list(zip(mix, opened, strict=True))
        self._name = ", ".join(each.name for each in mix)
        self.files = [file for source in opened for file in source.files]
        self._all_tables = [table for source in opened for table in source._all_tables]
        self._needs_question = opened[0]._needs_question
        layouts = [_named(layout, each.name) for each, source in self._sources for layout in source._layouts]
        self._read_as(layouts, settings)

    @cached_property
    def input(self) -> Input:
        mixed = [
            MixedSource(
                name=each.name, weight=each.weight, license=each.license, reading=each.reading(), input=source.input
            )
            for each, source in self._sources
        ]
        return Input(
            name=self._name,
            sources=[each.name for each in mixed],
            fingerprint=digest([[each.name, each.input.fingerprint] for each in mixed])[:32],
            columns={},
            mixed=mixed,
        )

    @property
    def mixed(self) -> list[MixedSource]:
        return self.input.mixed


def _named(layout: Layout, name: str) -> Layout:
    file = layout.table.name
    return replace(
        layout,
        table=replace(layout.table, name=file if file.startswith(f"{name}.") else f"{name} ({file})"),
        columns={part: column for part, column in layout.columns.items() if part != "source"},
        source_name=name,
    )
