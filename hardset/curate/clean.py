"""The curate stage. Rows are screened one by one and stored on disk, then compared, chosen among and written."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from hardset.curate.choosing import Choice
from hardset.curate.mixing.shares import weights_of
from hardset.curate.mixing.tally import MixTally
from hardset.curate.overlap.duplicates import Duplicates
from hardset.curate.previous import Previous, Renewal
from hardset.curate.screen import Screen
from hardset.curate.settings import CurateSettings
from hardset.curate.source import LocatedRow, Source
from hardset.curate.stages.curate import CurateFigures
from hardset.data.folder import Output
from hardset.data.problem import Problem
from hardset.data.shards import size_of
from hardset.data.spool import DiskList
from hardset.errors import RowError
from hardset.progress import counted, track
from hardset.rollout.session import Session
from hardset.tasks.lookup import task_of
from hardset.verify.idle_workers import in_parallel

if TYPE_CHECKING:
    from hardset.curate.overlap.benchmarks import Benchmarks

_BATCH_BYTES, _ROW_BYTES = 1 << 20, 400
_MOST_LISTED = 100


class _StoredRows:
    """Keeps the input's rows on disk. They are stored as plain tuples, which pickle much faster than named ones."""

    def __init__(self, folder: Path) -> None:
        self._rows: DiskList[tuple[str, Problem, RowError | None]] = DiskList(folder)

    def append(self, row: LocatedRow) -> None:
        self._rows.append((row.where, row.problem, row.fault))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, place: int) -> LocatedRow:
        return LocatedRow._make(self._rows[place])

    def close(self) -> None:
        self._rows.close()


def curate(source: Source, out: Output, session: Session, settings: CurateSettings) -> CurateFigures:
    """Screen the rows, drop duplicates and benchmarks' problems, and then choose the sample and the split."""
    weights = weights_of(source.mixed, settings.weights)
    previous = Previous.open(settings.previous, out.folder) if settings.previous else None
    benchmarks = None
    if settings.against:
        from hardset.curate.overlap.benchmarks import Benchmarks  # scikit-learn is slow to import

        benchmarks = Benchmarks(settings.against, settings.contamination_threshold, out)
    grader = session.grader
    stored = _StoredRows(out.scratch)
    duplicates = Duplicates(stored.__getitem__, grader, settings.similarity, settings.allow, out.review)
    screen = Screen(grader, settings.allow, settings.max_characters, settings.filter or (), out.review)
    own_splits: set[str] = set()
    brought_a_split = False
    untried_tests = 0
    families: list[str | None] = []  # of the rows that pass
    newcomers = array("q")  # they are compared last, so that a near copy never displaces a row of the earlier version

    def passed() -> Iterator[Problem]:
        for place, family in enumerate(families):
            if family and not duplicates.drops(place):
                yield stored[place].problem

    with closing(stored), closing(screen):
        with track("curate", source.count) as meter:
            for batch in _batches(source.located(), grader.workers):  # step by step, which is faster than row by row
                batch = list(_screened(batch, screen, benchmarks, grader.workers))
                for row in batch:
                    stored.append(row)
                for _, problem, fault in batch:
                    if not fault and previous and problem.id not in previous.kept:
                        newcomers.append(len(families))
                    # A sound copy of a problem outlives a broken one, but not one that a person dropped.
                    elif not fault or out.review.takes_its_copies_along(problem):
                        duplicates.add(len(families), problem)
                    own_splits.add(str(problem.extra.get("source_split")).lower()[:10])
                    brought_a_split |= problem.split == "validation"
                    families.append(None if fault else problem.family_id)
                meter.done += len(batch)
        for place in newcomers:
            duplicates.add(place, stored[place].problem)
        duplicates.settle()
        sizes = Counter(family for place, family in enumerate(families) if family and not duplicates.drops(place))
        choice = Choice(sizes, passed, settings, weights, previous)
        mix, renewal = MixTally(bool(source.mixed)), Renewal(previous)
        for place in counted("curate (writing)", range(len(stored)), source.count):
            _, problem, fault = stored[place]
            if not fault:
                fault = duplicates.fault(place)
                if fault and source.mixed:
                    mix.count_shared(problem, stored[duplicates.repeated(place)].problem)
            if not fault:
                problem, fault = choice.apply(problem)
            out.put(problem, fault)
            if not fault:
                mix.count_kept(problem)
                renewal.count_kept(problem)
                untried_tests += bool(problem.tests and not problem.solution)
    if untried_tests:
        out.notes.append(
            f"Kept problems with no reference solution, whose tests could not be checked: {untried_tests:,}."
        )
    if {"train", "test"} <= own_splits:
        out.notes.append(
            "The input's split column has train and test rows. All were read; --filter can choose by source_split."
        )
    if pairs := duplicates.look_alikes:
        out.notes.append(
            f"Pairs that are nearly the same but have other answers, and were kept: {len(pairs):,}. "
            "The manifest lists their ids as look_alikes."
        )
    out.notes.extend(choice.notes)
    if brought_a_split and source.input.mixed and not previous:
        out.notes.append(
            "Warning: a source has held-out rows, which another source's copy or a new split may move into training. "
            "To keep them held out, pass its folder as --previous too."
        )
    out.notes.extend(mix.notes(choice.shares, has_weights=bool(weights)))
    return CurateFigures(
        look_alikes=pairs[:_MOST_LISTED] or None,
        benchmarks=benchmarks.report() if benchmarks else None,
        shares=choice.shares,
        overlap=mix.overlap(),
        previous=renewal.finish(out),
    )


def _batches(rows: Iterable[LocatedRow], workers: int) -> Iterator[list[LocatedRow]]:
    """Make batches that are small in memory, and yet enough to keep every sandbox busy."""
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        problem = row.problem
        size += _ROW_BYTES + len(problem.question) + len(problem.solution or "")
        if problem.extra or problem.tests or problem.images or problem.other_solutions:
            size += size_of((problem.extra, problem.tests, problem.images, problem.other_solutions))
        if size >= _BATCH_BYTES and (len(batch) >= 2 * workers or size >= 64 * _BATCH_BYTES):
            yield batch
            batch, size = [], 0
    yield batch


def _screened(
    batch: Sequence[LocatedRow], screen: Screen, benchmarks: "Benchmarks | None", workers: int
) -> Iterator[LocatedRow]:
    """Look for contamination first, so that the count of it is whole, and then filter."""
    if benchmarks:
        hits = benchmarks.check([row.problem for row in batch if not row.fault])
        batch = [LocatedRow(where, problem, fault or next(hits)) for where, problem, fault in batch]
    sound = [row.problem for row in batch if not row.fault]
    runs_programs = any(task_of(problem).is_solved_by_a_program for problem in sound)
    results = iter(in_parallel(screen, sound, workers) if runs_programs else map(screen, sound))
    for row in batch:
        if row.fault:
            yield row
        else:
            problem, fault = next(results)
            if fault:
                fault = RowError(fault.reason, f"{row.where}: {fault.detail}")
            yield LocatedRow(row.where, problem, fault)
