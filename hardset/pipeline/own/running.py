"""Running a user's stage: it gets each row as a dict, and must keep or reject every one."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa

from hardset.curate.read import columns, native
from hardset.curate.source import Source
from hardset.data.digest import short_digest
from hardset.data.figures import StageFigures
from hardset.data.folder import Output
from hardset.data.problem import COLUMNS, Problem, Row, answer_text, never_measured
from hardset.data.schema import WORKED
from hardset.data.spool import Spool
from hardset.errors import HardsetError, RowError, brief
from hardset.pipeline.own.function import UserFunction
from hardset.progress import counted

_OUR_FIGURES = (*StageFigures.model_fields, "own_stage")


class FunctionResult(NamedTuple):
    """This holds what a user's function returned, and what it did to the rows."""

    figures: dict[str, Any]
    new_columns: list[str]
    rewritten: int
    """The number of kept rows whose text the function changed."""


class _Pending(NamedTuple):
    """This holds hashes of a row that the function has been given, to tell what it changed."""

    text: bytes
    own_columns: bytes


def run_function(
    function: UserFunction, options: Mapping[str, Any], source: Source, out: Output, label: str
) -> FunctionResult:
    """Run the function over the source's rows, and write what it kept, rejected and added to `out`."""
    waiting: Spool[Row] = Spool(out.scratch)  # the types of new columns are known only after the last row
    with closing(waiting):
        sink = RowSink(function.name, source.extra, waiting)
        rows = sink.handed_out(counted(label, source, source.count))
        figures = function(rows, sink, options)
        left_over = sink.undecided + sum(1 for _ in rows)
        if left_over:
            raise HardsetError(
                f"the stage {function.name} neither kept nor rejected {left_over:,} of its {source.count:,} rows; "
                "call out.keep(row) or out.reject(row, reason) for each. To go over them twice, make a list of them"
            )
        new = sink.new_types.found
        new_fields = [(name, columns.settled(kind)) for name, kind in new.items()]
        out.pass_through(pa.schema([*source.extra, *new_fields]))
        of_mixed_types = [name for name, kind in new.items() if kind == columns.MIXED]
        out.added += sink.added
        for problem, fault in waiting.drain():
            as_text = {name: columns.as_text(problem.extra.get(name)) for name in of_mixed_types}
            out.put(replace(problem, extra=problem.extra | as_text), fault)
    return FunctionResult(_checked_figures(figures, function.name), list(new), sink.rewritten)


class RowSink:
    """A sink is what the function gets as `out`. Its `keep`, `reject` and `add` are public."""

    def __init__(self, function: str, passed_through: pa.Schema, waiting: Spool[Row]) -> None:
        self._function, self._passed_through, self._waiting = function, passed_through, waiting
        self._pending: dict[str, list[_Pending]] = defaultdict(list)
        self._own_task: str | None = None
        """The task to give a row that names none. Among rows of a user's own task, such a row is not math."""
        self.new_types = columns.Types()
        self.added = self.rewritten = 0

    @property
    def undecided(self) -> int:
        """Count the rows that the function has been given, and has neither kept nor rejected."""
        return sum(map(len, self._pending.values()))

    def handed_out(self, rows: Iterator[Row]) -> Iterator[dict[str, Any]]:
        """Give the function the rows that could be read. The others are rejected for it."""
        for row in rows:
            if row.fault:
                self._waiting.append(row)
            else:
                self._own_task = row.problem.task_kind if row.problem.is_of_own_task else None
                self._pending[row.problem.id].append(self._hashes(row.problem))
                yield row.problem.row()

    def keep(self, row: Mapping[str, Any]) -> None:
        """Keep a row, with any columns that were changed or added. One that now asks something else is unmeasured."""
        before, problem = self._take(row), self._problem(row)
        after = self._hashes(problem)
        if after.text != before.text:
            self.rewritten += 1
        self._put(problem if after == before else never_measured(problem))

    def reject(self, row: Mapping[str, Any], reason: str, detail: str = "") -> None:
        """Drop a row. `reason` is a word for the funnel, and `detail` says more of this row."""
        if not (isinstance(reason, str) and re.fullmatch(r"\w[\w -]{0,59}", reason)):
            raise self._error(
                f"gave the reason {brief(repr(reason), 80)}; it should be a short name, such as too_wordy"
            )
        self._take(row)
        self._waiting.append(Row(self._problem(row), RowError(reason, str(detail))))

    def add(self, row: Mapping[str, Any]) -> None:
        """Add a new row. If it has the `id` of another, as a changed copy of that one does, it is that row's child."""
        lineage = {"id": None, "parent_id": row.get("id"), "family_id": row.get("family_id")}
        unchecked = dict.fromkeys(("aspect", "preservation", "preservation_evidence", "subproblem"))
        self.added += 1
        self._put(never_measured(self._problem({**row, **lineage, **unchecked})))

    def _put(self, problem: Problem) -> None:
        known = self._passed_through.names
        self.new_types.add({name: value for name, value in problem.extra.items() if name not in known})
        self._waiting.append(Row(problem))

    def _take(self, row: Mapping[str, Any]) -> _Pending:
        """Mark a row as decided, and return the hashes that it had when the function was given it."""
        name = row.get("id") if isinstance(row, Mapping) else None
        if not isinstance(name, str) or name not in self._pending:
            raise self._error(
                f"kept or rejected a row twice, or one that it was not given (id {name!r}). Leave a row's id as it "
                "is, and use out.add(row) for a new one"
            )
        pending = self._pending[name].pop(0)
        if not self._pending[name]:
            del self._pending[name]
        return pending

    def _problem(self, row: Mapping[str, Any]) -> Problem:
        """Turn a row that the function gave back into a problem, or say why it cannot be stored."""
        ours = {"task_kind": self._own_task} | {name: value for name, value in row.items() if name in COLUMNS}
        if WORKED in row:
            raise self._error(f"added a column named {WORKED}, which export needs; give it another name")
        try:
            own = {name: self._storable(name, value) for name, value in row.items() if name not in COLUMNS}
            return native.validated(ours | {"answer": answer_text(ours.get("answer"))}, own)
        except RowError as error:
            raise self._error(f"gave a row that cannot be stored (id {row.get('id')}): {error.detail}") from None

    def _storable(self, name: str, value: Any) -> Any:
        """Return a column's value as it will be stored. Raises RowError if it cannot be."""
        try:
            if name not in self._passed_through.names:
                return json.loads(json.dumps(value, default=_from_numpy))
            pa.scalar(value, self._passed_through.field(name).type)
        except (TypeError, ValueError, OverflowError, pa.ArrowException) as error:
            advice = "give it another name" if name in self._passed_through.names else "use a value that JSON can hold"
            raise RowError("unreadable", f"the column {name} ({brief(error, 100)}); {advice}") from None
        return value

    def _hashes(self, problem: Problem) -> _Pending:
        text = [problem.question, problem.answer, problem.solution, problem.starter_code, problem.tests]
        own_columns = [problem.extra.get(name) for name in self._passed_through.names]
        return _Pending(short_digest([*text, problem.option_texts]), short_digest([problem.id, own_columns]))

    def _error(self, what: str) -> HardsetError:
        return HardsetError(f"the stage {self._function} {what}")


def _from_numpy(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"it holds a {type(value).__name__}")
    return value.tolist()


def _checked_figures(figures: Any, function: str) -> dict[str, Any]:
    """Return the function's figures as plain JSON values, if they are a dict that uses none of our names."""
    try:
        found = json.loads(json.dumps({} if figures is None else figures, default=_from_numpy))
    except (TypeError, ValueError):
        found = None
    if not isinstance(found, dict):
        wanted = "a dict of figures that JSON can hold, or nothing"
        raise HardsetError(f"the stage {function} returned {brief(repr(figures), 60)}; it should return {wanted}")
    for name in found.keys() & set(_OUR_FIGURES):
        raise HardsetError(f"the stage {function} returned a figure named '{name}', which hardset needs; rename it")
    return found
