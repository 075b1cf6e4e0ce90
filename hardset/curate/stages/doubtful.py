"""How the stages that look for contamination declare and show their list of doubtful rows."""

from collections.abc import Iterator
from heapq import nlargest
from pathlib import Path
from typing import TYPE_CHECKING

from hardset.curate.stage import Advice, OutputLayout, Section, counted, tallied, to_review
from hardset.data.figures import DOUBTFUL, StageFigures

if TYPE_CHECKING:
    from hardset.data.manifest import Manifest
    from hardset.data.step import Step

WITH_DOUBTFUL = OutputLayout(files=(DOUBTFUL,), stale_folders=(DOUBTFUL,))
_MOST_SHOWN = 6


def doubtful_summary(figures: StageFigures) -> list[str]:
    return tallied("kept, but may be reworded from", _by_benchmark(figures))


def doubtful_advice(folder: Path, figures: StageFigures) -> Iterator[Advice]:
    if total := sum(_by_benchmark(figures).values()):
        text = f"{counted(total, 'kept row')} may be a benchmark's problem in other words."
        yield Advice("attention", text, to_review(folder, only="doubtful"))


def where_doubtful(folder: Path, manifest: "Manifest") -> dict[str, Path]:
    return {"Doubtful": folder / DOUBTFUL} if _by_benchmark(StageFigures.of(manifest)) else {}


def doubtful_report(step: "Step", figures: StageFigures) -> Iterator[Section]:
    """Show the rows that are most like a benchmark's items, side by side with those items."""
    from hardset.data.doubtful import DOUBTFUL_SCHEMA  # pyarrow is slow to import

    if total := sum(_by_benchmark(figures).values()):
        rows = (row for table in step.tables(DOUBTFUL, DOUBTFUL_SCHEMA.names) for row in table.to_pylist())
        shown = nlargest(_MOST_SHOWN, rows, key=lambda row: row["resemblance"])
        yield Section("Near a benchmark", "curate/stages/doubtful.html.jinja", {"total": total, "rows": shown})


def _by_benchmark(figures: StageFigures) -> dict[str, int]:
    return {name: found.doubtful for name, found in (figures.benchmarks or {}).items() if found.doubtful}
