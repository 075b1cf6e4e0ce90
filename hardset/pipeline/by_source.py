"""Each source's way through the stages, for the summary, the card and the report."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hardset.data.figures import StageFigures
from hardset.data.manifest import Input, Manifest, MixedSource
from hardset.pipeline.stages import stage_of


class SourceFunnel(NamedTuple):
    """A source's funnel is how many of its rows each stage kept, and why the others were dropped."""

    name: str
    origin: str
    license: str | None
    commit: str | None
    rows_in: int
    kept: list[int]
    """The number of rows left after each stage."""
    reasons: dict[str, int]
    """The number of rows dropped for each reason, by all the stages together."""
    bands: dict[str, int] | None
    """The number of rows in each band after the last stage."""


class Funnels(NamedTuple):
    """This holds the funnel of each source of a mix, and the names of the stages that they pass through."""

    stages: list[str]
    sources: list[SourceFunnel]

    @property
    def bands(self) -> list[str]:
        """Return the bands' names, or an empty list if no source has been measured."""
        return next((list(each.bands) for each in self.sources if each.bands), [])


def funnels(lineage: Sequence[Manifest]) -> Funnels | None:
    """Follow each source of a mix through the stages that gave rows. Return None if the rows are no mix."""
    counted = [(step, counts) for step in lineage if (counts := StageFigures.of(step).sources)]
    counted = [(step, counts) for step, counts in counted if stage_of(step).gives_rows]
    if not counted:
        return None
    sources = []
    for source, origin in zip(lineage[0].mixed, public_names(lineage[0].mixed), strict=True):
        steps = [counts[source.name] for _, counts in counted]
        reasons = sum((Counter(each.reasons) for each in steps), Counter[str]())
        sources.append(
            SourceFunnel(
                name=source.name,
                origin=origin,
                license=source.license or source.input.license,
                commit=source.input.commit,
                rows_in=steps[0].rows,
                kept=[each.kept for each in steps],
                reasons=dict(reasons.most_common()),
                bands=steps[-1].bands,
            )
        )
    return Funnels([step.stage for step, _ in counted], sources)


def public_name(input: Input, parts: int = 1) -> str:
    """Return a Hub dataset's name, or only the last parts of a local input's path."""
    if input.sources == [input.name]:
        return input.name
    return "/".join(Path(input.name).parts[-parts:]) or "."


def public_names(mixed: Sequence[MixedSource]) -> list[str]:
    """Name each source's input with the fewest folders that tell different inputs apart."""
    inputs = {each.input.name: each.input for each in mixed}
    parts = dict.fromkeys(inputs, 1)
    deepest = max((len(Path(name).parts) for name in inputs), default=0)
    for _ in range(deepest):
        uses = Counter(public_name(input, parts[name]) for name, input in inputs.items())
        for name, input in inputs.items():
            if uses[public_name(input, parts[name])] > 1:
                parts[name] += 1
    return [public_name(each.input, parts[each.input.name]) for each in mixed]
