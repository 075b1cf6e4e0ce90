"""Benchmarks, by name or from files, as one input in which each row knows its benchmark."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from hardset.curate.read.arrow_files import open_benchmark
from hardset.curate.read.locate import find_files, is_hub_name, open_files
from hardset.curate.read.tables import Table
from hardset.curate.settings import BENCHMARKS, Reading, benchmark_names
from hardset.curate.source import Source
from hardset.data.problem import Row
from hardset.errors import HardsetError

if TYPE_CHECKING:
    from hardset.curate.stage import AnyStage


class Suite(Source):
    """A Suite reads several benchmarks as one input.

    Each file is a benchmark, and so is a stage's folder: its validation split, if it has one.
    """

    def __init__(self, name: str, settings: Reading, stages: Mapping[str, "AnyStage"]) -> None:
        self._labels: list[str] = []
        self._folders: dict[str, Path] = {}
        super().__init__(name, settings, is_benchmark=True, stages=stages)
        self.manifest = None  # its rows get another model's counts, which no later stage may take for the policy's

    def labelled(self) -> Iterator[tuple[str, Row]]:
        """Give each row with the name of its benchmark."""
        rows = iter(self)
        for label, layout in zip(self._labels, self._layouts, strict=True):
            yield from ((label, row) for _, row in zip(range(layout.table.rows), rows, strict=False))

    def _open(self, name: str, settings: Reading, is_benchmark: bool) -> list[Table]:
        names = [name] if Path(name).expanduser().exists() else benchmark_names(name.split(","))
        found = [pair for each in dict.fromkeys(names) for pair in self._tables(each.strip(), settings)]
        self._labels = [label for label, table in found if table.rows]
        return [table for _, table in found if table.rows]

    def _tables(self, name: str, settings: Reading) -> list[tuple[str, Table]]:
        if is_hub_name(name) or (name in BENCHMARKS and not Path(name).exists()):
            return [(name, open_benchmark(name, settings))]
        try:
            files, self.manifest, left_out = find_files(name, settings.split, self._stages)
        except HardsetError as error:
            known = "" if "/" in name or "." in name else f". The named benchmarks are {', '.join(BENCHMARKS)}"
            raise HardsetError(f"{error}{known}") from None
        self.left_out |= left_out
        if self.manifest:
            files = [file for file in files if file.name.startswith("validation-")] or files
            self.files += files
            return [(Path(name).resolve().name, table) for table in open_files(files, settings)]
        self.files += files
        return [(self._label(file), table) for file in files for table in open_files([file], settings)]

    def _label(self, file: Path) -> str:
        """Return the name of the benchmark that a file belongs to.

        Shards such as test-00000-of-00002 are one benchmark. Files of one name in two folders are not.
        """
        stem, folder = file.name.split(".")[0].partition("-0000")[0], file.absolute().parent
        label = folder.name if stem in ("test", "train", "validation", "mean", "") else stem
        return label if self._folders.setdefault(label, folder) == folder else str(file.parent / stem)
