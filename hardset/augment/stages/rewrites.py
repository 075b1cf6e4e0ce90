"""The figures on rewrites that `augment` and `audit` share, and how they are shown."""

from collections.abc import Iterator
from typing import Annotated

from hardset.augment.stages.aim import Aim, Trial
from hardset.curate.stage import RowSample, Section, tallied
from hardset.curate.stages.export import REWRITES_IN_THE_CARD
from hardset.data.figures import LEFT_OUT, NESTED_BY_KEY, SAME_IN_EACH, Count, Figures, StageFigures, Tallies

REWRITE_SAMPLES = (RowSample("Rewrites", column="aspect", most=5, has_guided_rows=False),)
IN_THE_CARD = Section("Model-written text", REWRITES_IN_THE_CARD, replaces_earlier=True)
IN_THE_REPORT = Section("Rewrites", "augment/stages/rewrites.html.jinja")


class Kept(Figures):
    asked: Count
    kept: Count


class AspectCounts(Kept):
    dropped: Tallies
    """The attempts that failed, by reason."""


class Comparison(Figures):
    """A Comparison holds the policy's pass rates on some rewrites and on their parents.

    Without problems, there are no rates.
    """

    problems: int
    parents: float | None = None
    parents_cut_off: float | None = None
    rewrites: float | None = None
    rewrites_cut_off: float | None = None
    change: float | None = None
    interval: tuple[float, float] | None = None
    kept_by_band: dict[str, Kept]


class RewriteFigures(StageFigures):
    preservation: Tallies
    rewrites: Annotated[dict[str, AspectCounts], NESTED_BY_KEY]
    hardness: Annotated[dict[str, Comparison] | None, LEFT_OUT] = None
    aim: Annotated[Aim | None, LEFT_OUT] = None
    trial: Annotated[Trial | None, LEFT_OUT] = None
    certified_version: Annotated[int | None, SAME_IN_EACH] = None


def summary_of(figures: RewriteFigures) -> Iterator[str]:
    yield from tallied("preservation", figures.preservation)
    for aspect, made in figures.rewrites.items():
        dropped = ", ".join(f"{reason} {count:,}" for reason, count in made.dropped.items())
        yield f"{aspect}: kept {made.kept:,} of {made.asked:,}" + (f"; dropped {dropped}" if dropped else "")
    for aspect, found in (figures.hardness or {}).items():
        if found.interval:
            low, high = found.interval
            yield (
                f"{aspect}: pass rate {found.parents:.2f} to {found.rewrites:.2f} over {found.problems:,} "
                f"problems, a change of {found.change:+.2f} (95% interval {low:+.2f} to {high:+.2f})"
            )
        shares = (f"{band} {made.kept:,} of {made.asked:,}" for band, made in found.kept_by_band.items())
        yield f"{aspect}: kept by the parent's band: {', '.join(shares)}"
