"""The files that are to be ingested: their distinct problems, and the rollouts of each."""

import hashlib
import logging
import re
import tempfile
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from hardset.curate.read.arrow_files import open_hub
from hardset.curate.read.locate import find_files, is_hub_name, open_files, warn_of_left_out
from hardset.curate.read.tables import Table, Unreadable
from hardset.curate.stage import AnyStage
from hardset.data.manifest import Manifest
from hardset.data.model_counts import short_name
from hardset.data.spool import DiskList
from hardset.errors import HardsetError, brief
from hardset.ingest.attempts import as_number
from hardset.ingest.distinct import DistinctProblems, ProblemRecord
from hardset.ingest.layouts import RolloutLayout, recognise
from hardset.ingest.settings import IngestSettings
from hardset.ingest.steps import chosen_steps
from hardset.progress import counted

log = logging.getLogger("hardset")
_HARNESS_RESULTS = re.compile(r"results_\d{4}-.*\.json")
_NO_STEP = -1


class DumpRow(NamedTuple):
    """This holds one row of the files, with the problem that it is of."""

    problem: int
    """The problem's number in `asked`."""
    layout: RolloutLayout
    where: str
    record: dict[str, Any]
    passed_over_as: str | None
    """The reason why the row does not count, if it does not."""


class Dump:
    """A dump is the files that are ingested.

    It is read once here, to find its problems and steps. Only a number for each row stays in memory.
    """

    def __init__(self, name: str, settings: IngestSettings, stages: Mapping[str, AnyStage]) -> None:
        self.name, self._settings = name, settings
        self.files: list[Path] = []
        self.manifest: Manifest | None = None
        self.left_out: dict[str, str] = {}
        self.tables = self._open(stages)
        self.layouts = [recognise(table, settings) for table in self.tables if table.rows]
        if not self.layouts:
            raise HardsetError(f"{name} has no rows")
        self.asked: DiskList[ProblemRecord] = DiskList(Path(tempfile.gettempdir()))
        self._asked_of_row, self._step_of_row = array("q"), array("q")
        self._batches: dict[tuple[int, int], bytes] = {}
        """A hash of the rollouts of each file and step, in a log of TRL's."""
        self._models: Counter[str] = Counter()
        self._find_problems()
        self.logged_steps = sorted(set(self._step_of_row) - {_NO_STEP})
        self.steps = self._choose_steps()
        self._model = self._choose_model()
        self.problems = DistinctProblems(Path(name).resolve().name, self.asked, self.layouts, settings)

    def rows(self) -> Iterator[DumpRow]:
        """Give each row that could be parsed."""
        seen: set[object] = set()
        repeated = _repeats({(place, step): own for (place, step), own in self._batches.items() if step in self.steps})
        for row, (place, where, record) in enumerate(self._records("ingest (reading)")):
            if isinstance(record, Unreadable):
                continue
            layout, step, why_not = self.layouts[place], self._step_of_row[row], None
            repeat = layout.repeat_key(record)
            if self.logged_steps and step not in self.steps:
                why_not = "of other steps"
            elif self._model and layout.model_of(record) not in (self._model, None):
                why_not = "of other models"
            elif (place, step) in repeated or (repeat and (place, repeat) in seen):
                why_not = "logged twice"
            elif repeat:
                seen.add((place, repeat))
            yield DumpRow(self.problems.first_of[self._asked_of_row[row]], layout, where, record, why_not)

    def close(self) -> None:
        self.asked.close()

    def _open(self, stages: Mapping[str, AnyStage]) -> list[Table]:
        if is_hub_name(self.name):
            return [open_hub(self.name, self._settings)]
        files, self.manifest, self.left_out = find_files(self.name, self._settings.split, stages)
        results = [file for file in files if _HARNESS_RESULTS.fullmatch(file.name) and len(files) > 1]
        self.left_out |= {file.name: "it has lm-eval's totals, and no samples" for file in results}
        warn_of_left_out(self.left_out, self.name)
        self.files = sorted((file for file in files if file not in results), key=_in_order_of_steps)
        return list(open_files(self.files, self._settings))

    def _records(self, label: str) -> Iterator[tuple[int, str, dict[str, Any] | Unreadable]]:
        """Give each record of the files, after its file's index and a description of where it is."""
        records = (
            (place, f"{layout.table.name} {line}", record)
            for place, layout in enumerate(self.layouts)
            for line, record in layout.table.records()
        )
        return counted(label, records, sum(layout.table.rows for layout in self.layouts))

    def _find_problems(self) -> None:
        """Note each row's problem, step and model."""
        numbers: dict[bytes, int] = {}
        batches: dict[tuple[int, int], hashlib._Hash] = {}
        for place, where, record in self._records("ingest (finding problems)"):
            layout, number, step = self.layouts[place], len(self.asked), None
            if isinstance(record, Unreadable):
                self.asked.append(ProblemRecord(where, record, place))
            else:
                if layout.has_rows_to_merge:
                    number = numbers.setdefault(layout.problem_key(record), number)
                if number == len(self.asked):
                    self.asked.append(ProblemRecord(where, layout.problem_record(record), place))
                step = as_number(record.get(layout.step or ""))
                if model := layout.model_of(record):
                    self._models[model] += 1
                if step is not None and "advantage" in record:
                    batch = batches.setdefault((place, int(step)), hashlib.sha256())
                    batch.update(repr([record.get(layout.prompt or ""), record.get(layout.response or "")]).encode())
            self._asked_of_row.append(number)
            self._step_of_row.append(_NO_STEP if step is None else int(step))
        self._batches = {batch: content.digest() for batch, content in batches.items()}

    def _choose_steps(self) -> set[int]:
        wanted, logged = self._settings.steps, self.logged_steps
        if wanted and not logged:
            raise HardsetError(f"steps: {self.name} has no column of steps; leave it out")
        chosen = chosen_steps(wanted, logged)
        if wanted and not chosen:
            raise HardsetError(f"steps: {self.name} has none of those; its steps run from {logged[0]} to {logged[-1]}")
        return chosen

    def _choose_model(self) -> str | None:
        """Return the value of the column of models that counts, if the files hold the rollouts of several."""
        if len(self._models) < 2:
            return None
        wanted = self._settings.model or ""
        fitting = [name for name in self._models if short_name(name).lower() == short_name(wanted).lower()]
        if wanted in self._models:
            return wanted
        if len(fitting) == 1:
            return fitting[0]
        listing = brief(", ".join(name for name, _ in self._models.most_common()), 300)
        raise HardsetError(f"{self.name} holds rollouts of several models: {listing}. Give one of them as --model")


def _in_order_of_steps(file: Path) -> list[tuple[int, str]]:
    """Return a key that sorts names by their numbers. verl's files are 1.jsonl, 2.jsonl, and later 10.jsonl."""
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d{1,18})", str(file))]


def _repeats(batches: dict[tuple[int, int], bytes]) -> set[tuple[int, int]]:
    """Return the files and steps that repeat an earlier batch.

    TRL logs a batch again at every step until it generates the next.
    """
    firsts = {content: batch for batch, content in reversed(batches.items())}
    return batches.keys() - firsts.values()
