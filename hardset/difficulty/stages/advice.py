"""What is worth doing about the problems that teach nothing: the easy ones and the unsolved ones."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from hardset.curate.stage import Advice, Suggestion, beside
from hardset.data.figures import StageFigures
from hardset.data.problem import MATH

if TYPE_CHECKING:
    from hardset.data.manifest import Manifest

_MANY = 0.2
"""The least share of the problems that is worth giving advice on."""
SOMETIMES_SOLVED = "successes > 0 AND successes < rollouts"


def advice_on_bands(folder: Path, manifest: "Manifest", figures: StageFigures) -> Iterator[Advice]:
    """Yield advice on the easy and the unsolved problems, with that on the larger band first."""
    bands = figures.bands or {}
    problems, easy, unsolved = sum(bands.values()), bands.get("easy", 0), bands.get("unsolved", 0)
    if not problems:
        return
    many = _MANY * problems
    was_aimed = any(step.stats.get("aim") for step in manifest.history)
    can_be_rewritten = MATH in (figures.tasks or ()) and not was_aimed
    remedies = []
    if easy >= many and can_be_rewritten:
        text = f"{easy:,} of the {problems:,} problems are easy. Harder rewrites can make them teach again."
        aimed = Suggestion("augment", folder, out=beside(folder, "aimed"), changes={"target": "0.2,0.8"})
        remedies.append(Advice("gain", text, aimed))
    if unsolved >= many and can_be_guided(folder, manifest):
        text = (
            f"{unsolved:,} of the {problems:,} problems are unsolved. The start of a solution can bring them in reach."
        )
        remedies.append(Advice("gain", text, Suggestion("prefix", folder)))
    if unsolved > easy:
        remedies.reverse()
    yield from remedies
    # With partial rewards, a problem that is never solved in full may still teach.
    if many <= easy + unsolved < problems and not manifest.own_grader:
        text = "Keep only the problems that the model solves sometimes, but not always."
        yield Advice("gain", text, Suggestion("select", folder, {"where": SOMETIMES_SOLVED}))


def can_be_guided(folder: Path, manifest: "Manifest") -> bool:
    """Say whether some unsolved problem has a reference solution, from which a prefix could be cut."""
    from hardset.data.step import Step  # pyarrow is slow to import

    for table in Step(manifest, [folder]).tables("data", ["band", "solution"]):
        if "unsolved" in table["band"].filter(table["solution"].is_valid()).to_pylist():
            return True
    return False
