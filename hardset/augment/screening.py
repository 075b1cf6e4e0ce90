"""What `augment` and `audit` share at their ends: the benchmarks to keep out, and the count of what was kept."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from hardset.augment.checks.checker import LEVELS
from hardset.augment.stages.rewrites import AspectCounts, RewriteFigures
from hardset.curate.settings import Decontaminating
from hardset.curate.source import Source
from hardset.data.figures import BenchmarkHits
from hardset.data.folder import Output
from hardset.data.problem import Problem
from hardset.errors import HardsetError, RowError

if TYPE_CHECKING:
    from hardset.curate.overlap.benchmarks import Benchmarks

T = TypeVar("T")


class Contamination:
    """This checks problems against the stage's benchmarks or, if it names none, those of its input's curation."""

    def __init__(self, source: Source, out: Output, settings: Decontaminating) -> None:
        self._out = out
        self._benchmarks: Benchmarks | None = None
        earlier = [step.settings for step in source.manifest.lineage()] if source.manifest else []
        inherited = next((Decontaminating.pick(step) for step in reversed(earlier) if step.get("against")), None)
        if settings.against:
            self._open(settings)
        elif inherited:
            try:
                own = settings.model_dump(include={*inherited}, exclude_defaults=True)
                self._open(Decontaminating.parse(inherited | own))
            except HardsetError:
                out.notes.append(
                    "Warning: the rewrites were not decontaminated, as a benchmark that the input was curated against "
                    "cannot be read from here. Pass --against."
                )

    def check(self, problems: Sequence[Problem]) -> Iterator[RowError | None]:
        """Give a fault for each problem that is in a benchmark, and None for each other."""
        return self._benchmarks.check(problems) if self._benchmarks else iter([None] * len(problems))

    def report(self) -> dict[str, BenchmarkHits] | None:
        return self._benchmarks.report() if self._benchmarks else None

    def _open(self, settings: Decontaminating) -> None:
        from hardset.curate.overlap.benchmarks import Benchmarks  # scikit-learn is slow to import

        self._benchmarks = Benchmarks(settings.against, settings.contamination_threshold, self._out)


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    items = iter(items)
    while batch := list(islice(items, 32)):
        yield batch


class RewriteCounter:
    """This writes rewrites, and counts for each aspect those asked for, those kept, and why attempts failed."""

    def __init__(self, out: Output) -> None:
        self._out = out
        self.asked: Counter[str] = Counter()
        self.unmade = 0
        """The number of certified rewrites that were asked for, and had no number to hide."""
        self._kept: Counter[str] = Counter()
        self._dropped: dict[str, Counter[str]] = defaultdict(Counter)
        self._levels: Counter[str | None] = Counter()

    def put(self, child: Problem, fault: RowError | None) -> None:
        self._out.put(child, fault)
        self._levels[child.preservation] += 1
        if fault:
            self._dropped[child.aspect or ""][fault.reason] += 1
        else:
            self._kept[child.aspect or ""] += 1

    def figures(self, benchmarks: dict[str, BenchmarkHits] | None) -> RewriteFigures:
        by_aspect = {
            aspect: AspectCounts(
                asked=asked, kept=self._kept[aspect], dropped=dict(self._dropped[aspect].most_common())
            )
            for aspect, asked in self.asked.items()
        }
        preservation: dict[str, int] = {level: self._levels[level] for level in reversed(LEVELS)}
        return RewriteFigures(preservation=preservation, rewrites=by_aspect, benchmarks=benchmarks)
