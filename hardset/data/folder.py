"""A stage's output folder: written aside, then swapped in, with the manifest last."""

import logging
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, get_args

import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock, Timeout

from hardset.data.doubtful import DoubtfulList
from hardset.data.figures import DOUBTFUL, StageFigures
from hardset.data.listing import Listing
from hardset.data.manifest import MANIFEST, Counts, Manifest, Shard
from hardset.data.parts import job_of, joined
from hardset.data.problem import Band, Problem, Row
from hardset.data.review import Review
from hardset.data.schema import REJECTION
from hardset.data.shards import ShardWriter
from hardset.errors import HardsetError, RowError

log = logging.getLogger("hardset")
WORK = ".hardset"
"""The subfolder for the lock and unfinished output. It marks a folder as one that hardset may write over."""
CARD = "README.md"
REPORT = "report.html"
PHASE_FOLDER = re.compile(r"phase-\d+")
MODEL_FOLDER = re.compile(r"(phase|sft)-\d+")
ARENA = "arena"


@contextmanager
def claim(folder: Path, owner: str, writes: Sequence[str], part: int | None = None) -> Iterator[None]:
    """Lock `folder` for the command `owner`, refusing if `writes` would replace something that is not its own.

    The jobs of an array share it, each with the lock of its own `part`.
    """
    if folder.exists() and not folder.is_dir():
        raise HardsetError(f"--out {folder} is a file; give a folder")
    present = [name for name in (*writes, MANIFEST, CARD) if (folder / name).exists()]
    mark = folder / WORK / "owner"
    manifest = Manifest.read(folder)
    if manifest:
        previous = manifest.stage
    elif mark.exists():
        previous = mark.read_text()
    else:
        previous = ""
    if previous not in ("", owner) and present:
        raise HardsetError(f"{folder} holds the output of `hardset {previous}`; choose another --out")
    foreign = [name for name in present if name in writes]
    if foreign and not previous:
        raise HardsetError(f"{folder / foreign[0]} exists and hardset did not write it; choose another --out")
    own = _workspace(folder, part)
    own.mkdir(parents=True, exist_ok=True)
    rivals = (folder / WORK).glob("part-*/lock") if part is None else [folder / WORK / "lock"]
    with ExitStack() as held:
        with _shared_lock(folder):
            try:
                held.enter_context(FileLock(own / "lock").acquire(blocking=False))
                for path in rivals:
                    with FileLock(path).acquire(blocking=False):
                        pass
            except Timeout:
                message = f"another hardset is writing to {folder}; wait for it, or choose another --out"
                raise HardsetError(message) from None
            write_atomically(mark, owner)
        yield


def _workspace(folder: Path, part: int | None) -> Path:
    return folder / WORK if part is None else folder / WORK / f"part-{part}"


def _shared_lock(folder: Path) -> FileLock:
    """Return the lock that is held briefly to change what the jobs of an array share."""
    return FileLock(folder / WORK / "turn")


def write_atomically(path: Path, text: str) -> None:
    unfinished = path.with_name(f".{path.name}.partial")
    with unfinished.open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(path)


def _write_manifest(folder: Path, manifest: Manifest) -> None:
    write_atomically(folder / MANIFEST, manifest.model_dump_json(indent=2) + "\n")


def _data_first_then_phases(stem: str) -> tuple[bool, int, str]:
    """Order the shards' stems. By length, phase-2 comes before phase-10."""
    return not stem.startswith("data/"), len(stem), stem


def _tally(column: pa.Array | pa.ChunkedArray) -> dict[Any, int]:
    return {each["values"]: each["counts"] for each in column.value_counts().to_pylist()}


class Output:
    """An Output takes a stage's rows. The folder's earlier contents stay as they were until `commit`."""

    def __init__(
        self,
        folder: Path,
        extra: pa.Schema,
        added: Sequence[pa.Field],
        shard_bytes: int,
        reserved: Sequence[str] = (),
        part: int | None = None,
    ) -> None:
        self.folder = folder
        self.scratch = _workspace(folder, part) / "scratch"
        self._suffix = "" if part is None else f"-{part:05d}"
        shutil.rmtree(self.scratch, ignore_errors=True)
        self._open = partial(ShardWriter, extra=extra, added=added, max_bytes=shard_bytes, reserved=reserved)
        self._writers: dict[str, ShardWriter] = {}
        self._rejected = ShardWriter(self.scratch / f"rejected/part{self._suffix}", extra, REJECTION, shard_bytes)
        self.doubtful = DoubtfulList(self.scratch / DOUBTFUL / f"part{self._suffix}-00000.parquet")
        self._listings: list[Listing] = [self.doubtful]
        self._kept = 0
        self._reasons: Counter[str] = Counter()
        self._bands: Counter[str] = Counter()
        self._tasks: Counter[str | None] = Counter()
        self.examples: dict[str, str] = {}
        """The first detail seen for each reason."""
        self.added = 0
        """The number of rows that the stage made, kept or not."""
        self.notes: list[str] = []
        self.review = Review()
        """A person's decisions, which have the last word on each row."""

    def pass_through(self, extra: pa.Schema) -> None:
        """Set the pass-through columns of the kept rows anew. Call it before the first is kept."""
        self._open = partial(self._open, extra=extra)

    def listing(self, folder: str, schema: pa.Schema) -> Listing:
        """Open a table to be written in that folder, beside the rows."""
        self._listings.append(Listing(self.scratch / folder / f"part{self._suffix}-00000.parquet", schema))
        return self._listings[-1]

    def keep(self, problem: Problem, /, **added: Any) -> None:
        self._write(self.review.written(Row(problem)), added)

    def reject(self, problem: Problem, why: RowError) -> None:
        self._write(self.review.written(Row(problem, why)), {})

    def _write(self, row: Row, added: dict[str, Any]) -> None:
        if row.fault:
            self._reject(row.problem, row.fault)
        else:
            self._keep(row.problem, added)

    def _keep(self, problem: Problem, added: dict[str, Any]) -> None:
        self._writer("data/validation" if problem.is_held_out else "data/train").write(problem, **added)
        self.doubtful.list_if_noted(problem)
        self._kept += 1
        self._tasks[problem.task_kind] += 1
        if problem.band and not problem.prefix:
            self._bands[problem.band] += 1

    def repeat(self, folder: str, problem: Problem, /, **added: Any) -> None:
        """Write a row in another folder than `data`, such as a phase's. It is not counted."""
        self._writer(f"{folder}/train").write(problem, **added)

    def _reject(self, problem: Problem, why: RowError) -> None:
        self._rejected.write(problem, reason=why.reason, detail=why.detail)
        self._reasons[why.reason] += 1
        self.examples.setdefault(why.reason, why.detail)

    def keep_table(self, rows: pa.Table) -> None:
        """Keep many rows without building a Problem for each. One thread may do this while another rejects."""
        if not rows.num_rows:
            return
        is_held_out = pc.equal(rows["split"], "validation").fill_null(False)
        if not pc.any(is_held_out).as_py():
            self._writer("data/train").write_table(rows)
        else:
            self._writer("data/validation").write_table(rows.filter(is_held_out))
            if not pc.all(is_held_out).as_py():
                self._writer("data/train").write_table(rows.filter(pc.invert(is_held_out)))
        self._kept += rows.num_rows
        self._tasks.update(_tally(rows["task_kind"]))
        is_unguided = pc.equal(rows["prefix"], "").fill_null(True)
        self._bands.update(_tally(rows["band"].filter(is_unguided).drop_null()))

    def reject_table(self, rows: pa.Table, reasons: pa.Array, details: pa.Array) -> None:
        """Reject many rows, each with its own reason and detail."""
        self._rejected.write_table(rows, reason=reasons, detail=details)
        for reason, count in _tally(reasons).items():
            self._reasons[reason] += count
            if reason not in self.examples:
                self.examples[reason] = details[reasons.index(reason).as_py()].as_py()

    def put(self, problem: Problem, why: RowError | None) -> None:
        """Reject the problem if there is a reason to, and otherwise keep it."""
        if why:
            self.reject(problem, why)
        else:
            self.keep(problem)

    def finish(self, input_rows: int) -> tuple[Counts, list[Shard]]:
        """Write what is left, and return the counts of rows and the shards."""
        kept, rejected = self._kept, self._rejected.rows
        assert input_rows + self.added == kept + rejected, "a row is neither kept nor rejected"
        reasons = dict(self._reasons.most_common())
        counts = Counts(input=input_rows, added=self.added, kept=kept, rejected=rejected, reasons=reasons)
        stems = sorted(self._writers, key=_data_first_then_phases) or ["data/train"]
        writers = list(map(self._writer, stems))
        shards = [shard for writer in (*writers, self._rejected) for shard in writer.finish()]
        shards += [shard for listing in self._listings for shard in listing.finish()]
        return counts, shards

    def counted(self, figures: StageFigures) -> StageFigures:
        """Return the stage's figures with the kept rows counted by task and by band."""
        bands = {band: self._bands[band] for band in get_args(Band)} if self._bands else None
        return figures.model_copy(update={"tasks": dict(self._tasks.most_common()), "bands": bands})

    def passed_through(self) -> list[str]:
        """Return the names of the kept rows' pass-through columns. Call it after `finish`."""
        return next(iter(self._writers.values())).passed_through

    def commit(self, manifest: Manifest, figures: type[StageFigures], stale: Sequence[str] = ()) -> None:
        """Swap the rows in, with the manifest last, so that no reader takes a half-done swap for a result.

        `figures` says how to merge those of an array's jobs, and `stale` are folders of an earlier run to remove.
        """
        if manifest.parts:
            with _shared_lock(self.folder):
                return self._commit_part(manifest, figures)
        for path in (self.folder / MANIFEST, *self.folder.glob(f"{WORK}/part-*/{MANIFEST}")):
            path.unlink(missing_ok=True)
        written = {Path(shard.path).parts[0] for shard in manifest.shards}
        for name in {*written, *stale}:
            if (self.folder / name).exists():
                (self.folder / name).rename(self.scratch / f"old-{name}")
        for name in written:
            (self.scratch / name).rename(self.folder / name)
        return _write_manifest(self.folder, manifest)

    def close(self) -> None:
        for writer in (*self._writers.values(), self._rejected):
            writer.abandon()
        for listing in self._listings:
            listing.abandon()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _commit_part(self, manifest: Manifest, figures: type[StageFigures]) -> None:
        """Join this job's part to those of the same array that are already there.

        The folder's manifest is then that of them all.
        """
        home = self.scratch.parent
        for path in (self.folder / MANIFEST, home / MANIFEST):
            path.unlink(missing_ok=True)
        parts = []
        for place in self.folder.glob(f"{WORK}/part-*"):
            other = Manifest.read(place)
            if other and job_of(other) == job_of(manifest):
                parts.append(other)
            elif other:
                log.warning("replacing --shard %s, which had another input or settings", other.settings["shard"])
                (place / MANIFEST).unlink()
        theirs = {self.folder / shard.path for part in parts for shard in part.shards}
        for name in ("data", "rejected", DOUBTFUL):
            for path in set((self.folder / name).glob("*.parquet")) - theirs:
                path.unlink()
        for shard in manifest.shards:
            (self.folder / shard.path).parent.mkdir(exist_ok=True)
            (self.scratch / shard.path).rename(self.folder / shard.path)
        _write_manifest(home, manifest)
        _write_manifest(self.folder, joined([*parts, manifest], figures))

    def _writer(self, stem: str) -> ShardWriter:
        if stem not in self._writers:
            self._writers[stem] = self._open(self.scratch / f"{stem}{self._suffix}")
        return self._writers[stem]
