"""The declaration of `amend`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from hardset.curate.stage import Stage, Suggestion, beside, tallied, where_dropped
from hardset.data.figures import StageFigures
from hardset.review.settings import AmendSettings

if TYPE_CHECKING:
    from hardset.data.manifest import Manifest


class AmendFigures(StageFigures):
    brought_back: int
    """The number of rows brought back after an earlier stage had dropped them."""
    regraded: int
    """The number of rows whose counts were worked out again from the store."""
    unmeasured: int
    """The number of amended rows of a measured set that are left without counts."""


class Amend(Stage[AmendSettings, AmendFigures]):
    name = "amend"
    description = "Take a review sheet's decisions into an amendments file, and apply them to a stage's rows."
    function = "hardset.review.amending:amend"
    settings = AmendSettings
    figures = AmendFigures
    main_settings = ("sheet", "amendments")
    is_in_recipes = False  # there, every stage applies the recipe's amendments

    def summary(self, manifest: "Manifest", figures: AmendFigures) -> Iterable[str]:
        rows = {"brought back": figures.brought_back, "graded again from the store": figures.regraded}
        return *tallied("rows", rows), *tallied("bands", figures.bands)

    def places(self, folder: Path, manifest: "Manifest") -> Mapping[str, Path]:
        return where_dropped(folder, manifest)

    def suggestion(self, folder: Path, manifest: "Manifest") -> Suggestion | None:
        """Suggest measuring the rows if some lack counts, and otherwise marking phases.

        A folder of this stage's own history is not written over, as its rejects are needed.
        """
        needs_samples = not manifest.policy or AmendFigures.of(manifest).unmeasured
        command = "measure" if needs_samples else "curriculum"
        has_run = any(step.stage == command for step in manifest.history)
        out = beside(folder, command) if has_run else None
        return Suggestion(command, folder, out=out)


AMEND = Amend()
