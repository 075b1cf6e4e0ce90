"""The benchmarks that `--against` names, and saying which of their items a problem is."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hardset.curate.overlap.contamination import Index, Resembled
from hardset.curate.overlap.resemblance import DOUBTFUL_FROM
from hardset.curate.settings import BENCHMARKS, Reading
from hardset.curate.source import Source
from hardset.data.doubtful import NearMiss
from hardset.data.figures import BenchmarkHits
from hardset.data.folder import Output
from hardset.data.problem import Problem
from hardset.errors import HardsetError, RowError, brief

MAX_ITEMS = 200_000


class _Item(NamedTuple):
    benchmark: str
    place: str
    question: str
    answer: str


class Benchmarks:
    """Benchmarks holds the problems that `--against` names, and counts the rows that are copies of them."""

    def __init__(self, names: Sequence[str], threshold: float, out: Output) -> None:
        self._threshold, self._out = threshold, out
        self._items: list[_Item] = []
        self.sizes: dict[str, int] = {}
        self.hits: dict[str, int] = {}
        self.unreadable = 0
        self._index = Index(problem for name in dict.fromkeys(names) for problem in self._read(name))

    def check(self, problems: Sequence[Problem]) -> Iterator[RowError | None]:
        """Say of each problem which item it is, if any. A near miss is listed as doubtful if its row is kept."""
        for problem, (hit, resembled) in zip(problems, self._index.compare(problems), strict=True):
            settles = self._out.review.settles
            if hit and hit.score >= self._threshold:
                if settles(problem, "contaminated"):
                    yield None
                    continue
                item = self._items[hit.item]
                self.hits[item.benchmark] += 1
                yield RowError("contaminated", f"{item.place}, score {hit.score:.2f}: {brief(item.question, 120)}")
                continue
            if resembled and resembled.resemblance >= DOUBTFUL_FROM and not settles(problem, "doubtful"):
                self._out.doubtful.note(problem, self._near_miss(resembled))
            yield None

    def report(self) -> dict[str, BenchmarkHits]:
        """Return the figures, and note what could not be compared. Call it after the last row is kept."""
        if self.unreadable:
            self._out.notes.append(
                f"Benchmark rows that could not be read, and were not compared: {self.unreadable:,}."
            )
        doubtful = self._out.doubtful.by_benchmark
        return {
            name: BenchmarkHits(problems=size, hits=self.hits[name], doubtful=doubtful[name])
            for name, size in self.sizes.items()
        }

    def _near_miss(self, resembled: Resembled) -> NearMiss:
        item = self._items[resembled.item]
        return NearMiss(
            benchmark=item.benchmark,
            item=item.place,
            item_question=item.question,
            item_answer=item.answer,
            resemblance=round(resembled.resemblance, 3),
            score=round(resembled.score, 3),
        )

    def _read(self, name: str) -> Iterator[Problem]:
        source, path = _open(name), Path(name).absolute()
        label = path.name if source.files else name
        if label in self.sizes:  # two files named test.jsonl
            label = f"{path.parent.name}/{label}"
        if len(self._items) + source.count > MAX_ITEMS:
            raise HardsetError(f"--against {name} brings the benchmarks over the limit of {MAX_ITEMS:,} problems")
        self.sizes[label] = self.hits[label] = 0
        for where, problem, fault in source.located():
            if fault:
                self.unreadable += 1
                continue
            self.sizes[label] += 1
            place = where if where.startswith(f"{label} ") else f"{label}: {where}"
            self._items.append(_Item(label, place, problem.question, problem.answer))
            yield problem
        if not self.sizes[label]:
            raise HardsetError(f"--against {name} has no problem that can be read")


def _open(name: str) -> Source:
    """Open a benchmark: a Hub dataset's test split or else its train split, or every file of a folder."""
    try:
        return Source(name, Reading(), needs=["question"], is_benchmark=True, settles_golds=False)
    except HardsetError as error:
        known = "" if name in BENCHMARKS or "/" in name else f". The named benchmarks are {', '.join(BENCHMARKS)}"
        without_advice, _, _ = str(error).partition(". Name one with")  # no flag names a benchmark's columns
        raise HardsetError(f"--against {name}: {without_advice}{known}") from None
