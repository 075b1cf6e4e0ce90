"""The declaration of `sft`."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from hardset.curate.stage import Stage, tallied
from hardset.data.figures import StageFigures, Tallies
from hardset.difficulty.settings import SftSettings
from hardset.rollout.streams import SELECT

if TYPE_CHECKING:
    import pyarrow as pa

    from hardset.data.manifest import Manifest


class SftFigures(StageFigures):
    examples: Tallies
    """How many problems are taught by their solution and by a rollout, and how many are hard."""


class Sft(Stage[SftSettings, SftFigures]):
    name = "sft"
    description = "Write SFT data from verified solutions or correct rollouts."
    function = "hardset.difficulty.sft:sft"
    settings = SftSettings
    figures = SftFigures
    main_settings = ("prefer", "model", "base_url", "hard_copies")
    stream = SELECT
    is_in_recipes = False

    def added_columns(self) -> Sequence["pa.Field"]:
        import pyarrow as pa

        from hardset.data.schema import PROMPT

        return PROMPT, PROMPT.with_name("completion"), pa.field("completion_origin", pa.string())

    def summary(self, manifest: "Manifest", figures: SftFigures) -> Iterable[str]:
        return tallied("examples", figures.examples)


SFT = Sft()
