"""An earlier version of a set: which side of the split each of its problems was on."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from hardset.curate.stages.curate import CURATE, SincePrevious
from hardset.data.figures import RETIRED
from hardset.data.folder import Output
from hardset.data.manifest import Manifest
from hardset.data.problem import Problem
from hardset.data.step import Step, as_problem
from hardset.errors import HardsetError


class Previous:
    """Previous holds an earlier version's kept rows, and those that a version before it kept and it did not."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._held_out: dict[str, bool] = {}
        for part in ("data", RETIRED):
            for table in step.tables(part, ["id", "family_id", "split"]):
                is_held_out = [split == "validation" for split in table["split"].to_pylist()]
                for column in ("family_id", "id"):
                    self._held_out.update(zip(table[column].to_pylist(), is_held_out, strict=True))
        self.kept = {id for table in step.tables("data", ["id"]) for id in table["id"].to_pylist()}
        """The ids of the rows that the earlier version kept."""

    @classmethod
    def open(cls, folder: Path, out: Path) -> "Previous | None":
        """Open a stage's folder or a run's. The folder that is being written has no earlier version the first time."""
        folder = folder.expanduser()
        for place in (folder, folder / CURATE.name):
            if manifest := Manifest.read(place):
                return cls(_at_its_curating(manifest, place))
        if out.resolve() in (folder.resolve(), folder.resolve() / CURATE.name):
            return None
        raise HardsetError(f"previous: {folder} holds no finished curate; give the --out of the earlier curate or run")

    def was_held_out(self, problem: Problem) -> bool | None:
        """Say which side the problem or its family was on, or return None if it is new."""
        return self._held_out.get(problem.id, self._held_out.get(problem.family_id))

    def problems(self, held_out: bool | None = None) -> Iterator[Problem]:
        """Give the earlier version's rows, or those of one side of its split."""
        for part in ("data", RETIRED):
            for row in self._step.where(
                part, ["split"], lambda table: _on_the_side(table["split"].to_pylist(), held_out)
            ):
                del row["is_dropped"]
                yield as_problem(row)


class Renewal:
    """A Renewal counts what a new version has of the one before, and hands on the rows that it lacks."""

    def __init__(self, previous: Previous | None) -> None:
        self._previous = previous
        self._kept: set[str] = set()

    def count_kept(self, problem: Problem) -> None:
        if self._previous:
            self._kept.add(problem.id)

    def finish(self, out: Output) -> SincePrevious | None:
        """Write the rows that are gone, so that a later version knows their side if they come back."""
        if self._previous is None:
            return None
        for problem in self._previous.problems():
            if problem.id not in self._kept:
                out.repeat(RETIRED, replace(problem, extra={}))
        before = self._previous.kept
        return SincePrevious(
            stayed=len(before & self._kept), new=len(self._kept - before), gone=len(before - self._kept)
        )


def _on_the_side(splits: list[str | None], held_out: bool | None) -> list[bool]:
    return [held_out is None or (split == "validation") == held_out for split in splits]


def _at_its_curating(manifest: Manifest, folder: Path) -> Step:
    """Return the curate step that led to this folder.

    A later stage may have dropped rows, held-out ones too, so only the folder that made the split will do.
    """
    made_by = next((each for each in reversed(manifest.lineage()) if each.stage == CURATE.name), None)
    if made_by is None or manifest.stage == CURATE.name:
        return Step(manifest, [folder])
    for place in sorted(folder.resolve().parent.glob("*/")):
        if (beside := Manifest.read(place)) and beside.stage == CURATE.name and beside.shards == made_by.shards:
            return Step(beside, [place])
    raise HardsetError(
        f"previous: {folder} is from {manifest.stage}, which may have dropped held-out rows; give the --out of the "
        "curate that led to it"
    )
