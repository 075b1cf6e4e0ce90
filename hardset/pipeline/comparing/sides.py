"""One of the two sets that are compared: its rows, and the stages that led to them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from hardset.data.folder import CARD
from hardset.data.manifest import Manifest
from hardset.data.queries import scan_shards
from hardset.data.schema import check_shard_format
from hardset.data.step import Step
from hardset.errors import HardsetError, brief
from hardset.pipeline.reporting.steps import steps_in
from hardset.pipeline.stages import stage_of

_LONGEST_QUESTION = 100
_LONGEST_DETAIL = 300
_NO_TEXT = pl.lit(None, pl.String)
_STAGE_IN_CARD = re.compile(r"(?m)^ +path: ([\w-]+)/data/")  # the folder in "    path: export/data/train-*.parquet"


@dataclass(frozen=True)
class Side:
    """A side is one of the two sets that are compared."""

    label: str
    """The letter that messages call the set by: A or B."""
    steps: Sequence[Step]
    """The stages that made the rows, oldest first. One whose folder is not at hand has only its manifest."""
    later: Sequence[Manifest]
    """A run's stages that give no rows, such as one that trains."""

    @classmethod
    def at(cls, folder: Path, label: str) -> Self:
        """Open a stage's folder, or a run's. A run's rows are those of its last stage that gives any."""
        if not folder.is_dir():
            raise HardsetError(f"{folder} is not a folder; give the --out of a run or of a stage")
        found = steps_in(folder)
        own = Manifest.read(folder)
        last = Step(own, [folder]) if own else _last_of_run(folder, found)
        steps = [_step_of(manifest, found) for manifest in last.manifest.lineage()]
        others = [] if own else [step.manifest for step in found if step is not last]
        later = [manifest for manifest in others if not stage_of(manifest).gives_rows]
        return cls(label, [*steps[:-1], last], later)

    @property
    def manifest(self) -> Manifest:
        return self.steps[-1].manifest

    @property
    def input_fingerprint(self) -> str:
        return self.steps[0].manifest.input.fingerprint

    def rows(self) -> pl.DataFrame:
        """Return what is compared of each kept row, and the evidence that the row itself holds."""
        with self._reading():
            rows = pl.concat(map(_compared, self._scans(self.steps[-1], "data")))
            return rows.with_row_index("place").collect(engine="streaming")

    def questions(self, places: pl.Series) -> pl.Series:
        """Return the questions of the rows at these places, cut short and in order."""
        start = pl.col("question").str.slice(0, _LONGEST_QUESTION)
        with self._reading():
            rows = pl.concat(scan.select("question") for scan in self._scans(self.steps[-1], "data"))
            wanted = rows.with_row_index("place").filter(pl.col("place").is_in(places.implode()))
            return wanted.select(_unshared(start)).collect(engine="streaming").to_series()

    def rejects(self, ids: pl.Series) -> pl.DataFrame:
        """Return the rejected rows that have these ids or these parents, from the last stage back to the first."""
        is_wanted = pl.col("id").is_in(ids.implode()) | pl.col("parent_id").is_in(ids.implode())
        columns = ("id", "answer", "parent_id", "aspect", "reason", pl.col("detail").str.slice(0, _LONGEST_DETAIL))
        with self._reading():
            scans = [
                scan.filter(is_wanted).select(*columns, amended=_amended(scan), stage=pl.lit(step.manifest.stage))
                for step in reversed(self.steps)
                for scan in self._scans(step, "rejected")
            ]
            return pl.concat(scans).with_row_index("place").collect(engine="streaming")

    def stages_not_at_hand(self) -> list[str]:
        """Name the stages that dropped rows, and whose folders are gone or have been written over."""
        return [step.manifest.stage for step in self.steps if not step.folder and step.manifest.counts.rejected]

    def stages_that_add(self) -> list[str]:
        """Name the stages that added rows."""
        return [step.manifest.stage for step in self.steps if step.manifest.counts.added]

    def _scans(self, step: Step, part: str) -> Iterator[pl.LazyFrame]:
        for path in step.files(part):
            check_shard_format(path, pq.read_schema(path))
            yield scan_shards([path])

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException, pl.exceptions.PolarsError) as error:
            where = self.steps[-1].folder
            raise HardsetError(
                f"the rows of {where}, or of a stage before it, cannot be read ({brief(error, 160)}); run it again"
            ) from None


def _step_of(manifest: Manifest, found: Sequence[Step]) -> Step:
    """Return the manifest with its stage's folders, or with none if they are not among those found."""

    def is_it(other: Manifest) -> bool:
        return (other.stage, other.input, other.shards) == (manifest.stage, manifest.input, manifest.shards)

    return Step(manifest, next((step.folders for step in found if is_it(step.manifest)), []))


def _last_of_run(folder: Path, found: Sequence[Step]) -> Step:
    """Return the run's last stage with rows, which its card names.

    The folder may also hold stages that only an earlier run had.
    """
    inside = [step for step in found if step.folder and step.folder.resolve().parent == folder.resolve()]
    with_rows = [step for step in inside if stage_of(step.manifest).gives_rows]
    candidates = with_rows or inside or found
    card = (folder / CARD).read_text(encoding="utf-8", errors="replace") if (folder / CARD).is_file() else ""
    if named := _STAGE_IN_CARD.search(card):
        for step in candidates:
            if step.folder and step.folder.name == named[1]:
                return step
    return candidates[-1]


def _compared(scan: pl.LazyFrame) -> pl.LazyFrame:
    """Select the columns that are compared, and those that may explain a change.

    A row with no split is trained on, and one with no phase is in the broad stage. So those are no changes.
    """
    types = scan.collect_schema()
    others = (
        pl.col("other_answers").list.join(" or ").replace("", None) if _has_ours(scan, "other_answers") else _NO_TEXT
    )
    cases = pl.col("tests").struct.field("cases").list.len()
    has_own_id = "source_id" in types and (types["source_id"] == pl.String or types["source_id"].is_integer())
    return scan.select(
        *("id", "answer", "parent_id", "aspect", "source", "band", "rollouts", "successes"),
        other_answers=others,
        tests=pl.when(pl.col("tests").is_not_null()).then(pl.col("tests").hash()),
        cases=cases,
        has_phase=pl.col("phase").is_not_null(),
        phase=pl.col("phase").fill_null(0),
        split=pl.col("split").fill_null("train"),
        is_guided=pl.col("prefix").is_not_null(),
        source_id=pl.col("source_id").cast(pl.String) if has_own_id else _NO_TEXT,
        amended=_amended(scan),
    )


def _amended(scan: pl.LazyFrame) -> pl.Expr:
    """Return what was done to a row in review, if the rows say."""
    return pl.col("amended") if _has_ours(scan, "amended") else _NO_TEXT


def _has_ours(scan: pl.LazyFrame, column: str) -> bool:
    """Say whether the shard has this column as one of hardset's own.

    In a shard of format 1, a column with one of the later names is the input's own.
    """
    return {"task_kind", "option_texts", column} <= set(scan.collect_schema())


def _unshared(text: pl.Expr) -> pl.Expr:
    """Copy the text. A slice would keep the whole of what it was cut from in memory."""
    return text.str.replace_all(r"\s+", " ")
