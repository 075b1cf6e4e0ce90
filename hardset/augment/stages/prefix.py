"""The declaration of `prefix`."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from hardset.augment.settings import PrefixSettings
from hardset.curate.stage import RowSample, Section, Stage, counted
from hardset.data.figures import Count, StageFigures, Tallies
from hardset.rollout.streams import SELECT

if TYPE_CHECKING:
    from hardset.data.manifest import Manifest
    from hardset.data.step import Step


class PrefixFigures(StageFigures):
    prefixes: Tallies
    """The unsolved problems, by how their prefix was found or why they have none."""
    solvable: Count
    """The number of problems that were solved with their prefix, on fresh rollouts."""


class Prefix(Stage[PrefixSettings, PrefixFigures]):
    name = "prefix"
    description = "Add guided copies of unsolved problems (POPE)."
    function = "hardset.augment.prefix:prefix"
    settings = PrefixSettings
    figures = PrefixFigures
    main_settings = ("model", "base_url", "rollouts", "oracle", "keep_solved")
    needs_model = True
    stream = SELECT
    next_command = "export"
    row_samples = (RowSample("Guided copies", column="prefix_origin", most=4),)

    def summary(self, manifest: "Manifest", figures: PrefixFigures) -> Iterable[str]:
        searched, fallbacks = figures.prefixes.get("search", 0), figures.prefixes.get("fallback", 0)
        if searched or fallbacks:
            yield f"the search found a prefix that helps for {counted(searched, 'problem')}."
        if fallbacks:
            yield f"it found none for {fallbacks:,}, which were given a short one all the same."

    def headline(self, manifest: "Manifest", figures: PrefixFigures) -> list[str]:
        searched = figures.prefixes.get("search", 0)
        guided = counted(searched + figures.prefixes.get("fallback", 0), "unsolved problem")
        return [
            f"guided {guided}, {searched:,} of them with a prefix that the search found to help. On fresh rollouts, "
            f"{figures.solvable:,} of the guided copies were solved."
        ]

    def report(self, step: "Step", figures: PrefixFigures) -> Iterator[Section]:
        from hardset.augment.lifts import lifts

        if step.folder:
            yield Section("Prefixes", "augment/stages/prefixes.html.jinja", {"lifts": lifts(step)})


PREFIX = Prefix()
