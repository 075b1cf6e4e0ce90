"""From a sheet's lines to decisions, each checked against the row that it is for."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from hardset.curate.read.names import plain_name
from hardset.data.problem import MULTIPLE_CHOICE, Problem
from hardset.data.step import Record, Step, as_problem
from hardset.errors import HardsetError, brief
from hardset.review import decisions as findings
from hardset.review.amendments import Amendments
from hardset.review.decisions import Action, Decision, RowKey
from hardset.review.returning import was_read
from hardset.review.sheet.cells import shows, unguarded
from hardset.review.sheet.columns import DECISIONS, LineKey
from hardset.review.sheet.files import SavedLine
from hardset.review.sheet.gathering import rows_with_ids
from hardset.review.sheet.typed import is_between_backticks, typed_gold
from hardset.tasks.base import Grader
from hardset.tasks.lookup import task_of
from hardset.verify.math.extract import last_box

_QUESTION_CHARACTERS = 100
_LONGEST_RIVAL = 200


class Target(NamedTuple):
    """A target is the row that a line is for."""

    problem: Problem
    shown_gold: str
    is_whole: bool
    has_a_kept_twin: bool
    """Whether the row was dropped beside a kept one with the same id and gold, which no decision could tell from it."""


class _Found(NamedTuple):
    """Holds a row that a line may be for, and the number of the stage that has it."""

    step: int
    row: Record


class Decider:
    """Turns the lines of a sheet into decisions."""

    def __init__(
        self, lines: Sequence[SavedLine], steps: Sequence[Step], decided: Amendments, grader: Grader | None
    ) -> None:
        """Look the lines' rows up. `grader` is None if the rows have a user's grader, and it was not given."""
        self._decided, self._grader = decided, grader
        ids = {key.id for line in lines if (key := _key_of(line))}
        self._rows: dict[str, list[_Found]] = defaultdict(list)
        for number, step in enumerate(steps):
            for row in rows_with_ids(step, ids):
                self._rows[row["id"]].append(_Found(number, row))

    def decision(self, line: SavedLine) -> Decision | None:
        """Return the line's decision, if it has one. Raises HardsetError if it is not clear what was meant."""
        if line.fault:
            raise HardsetError(line.fault)
        word = plain_name(unguarded(line.cells.get("decision", ""))).rstrip(".")
        typed = line.cells.get("new_gold")
        if not (word or typed) or (word not in DECISIONS and _is_of_no_row(line)):
            return None
        if word in ("", "new_gold") or (word == "keep" and typed):
            word = "gold"
        if word not in DECISIONS:
            found = brief(line.cells["decision"], 40)
            raise HardsetError(f"the decision is {found!r}; write keep, drop or rival, or put a gold under new_gold")
        if bool(typed) != (word == "gold"):
            cells = f"and new_gold is {brief(typed, 40)}; clear one" if typed else "and new_gold is empty; fill it in"
            raise HardsetError(f"the decision is {word}, {cells}")
        if not (key := _key_of(line)):
            raise HardsetError("its key is missing or changed; copy it from a new sheet")
        target = self._target(key)
        row = RowKey.of(target.problem)
        if word != "drop" and not target.is_whole:
            raise HardsetError("this row could not be read, so it cannot be brought back; mend it in the input")
        if word != "drop" and target.has_a_kept_twin:
            raise HardsetError("a row with the same question and gold is kept already; clear this line's decision")
        gold = None if word == "drop" else self._gold(word, line, target)
        action: Action
        if gold is None:
            action = "drop"
        elif gold == row.gold:
            action = "keep"
        else:
            action = "gold"
        return Decision(
            key=row,
            action=action,
            new_gold=gold if action == "gold" else None,
            about=frozenset([findings.DUPLICATE if target.has_a_kept_twin else key.why]),
            note=unguarded(line.cells.get("note", "")),
            question=brief(target.problem.question, _QUESTION_CHARACTERS),
        )

    def remark(self, line: SavedLine) -> str | None:
        """Return a warning for a line that has no decision, but has something that looks like one."""
        if _is_of_no_row(line) and line.cells.keys() & {"decision", "new_gold"}:
            return "it names no row, so it is passed over"
        if plain_name(line.cells.get("note", "")) in DECISIONS:
            return f"its note is {line.cells['note']!r}, and it has no decision"
        key = _key_of(line)
        if not key:
            return None
        try:
            shown = self._target(key).shown_gold
        except HardsetError:
            return None
        return _edited_gold(line, shown)

    def _target(self, key: LineKey) -> Target:
        """Find the row that a line's key names. Raises HardsetError if there is none.

        The row may have been corrected since the sheet was written, as when one sheet is taken in twice.
        """
        rows = self._rows.get(key.id, [])
        for _, row in rows:
            problem = as_problem(row)
            name = RowKey.of(problem)
            may_have_been_shown = [problem.answer, name.gold]
            if own := self._decided.get(name):
                may_have_been_shown.append(own.gold)
            for shown in may_have_been_shown:
                if LineKey.of(key.why, name, shown) == key:
                    alike = [each for each in rows if RowKey.of(as_problem(each.row)) == name]
                    kept_in = {each.step for each in alike if not each.row["is_dropped"]}
                    dropped = [each for each in alike if each.row["is_dropped"] and each.row["reason"] == key.why]
                    meant = dropped[0].row if dropped else row
                    has_a_twin = any(each.step in kept_in for each in dropped)
                    return Target(as_problem(meant), shown, was_read(meant), has_a_twin)
        if not rows:
            raise HardsetError(f"no row here has the id {key.id}; give the folder that the sheet was made from")
        golds = brief("; ".join(dict.fromkeys(row["answer"] for _, row in rows)), 100)
        raise HardsetError(
            f"the gold of {key.id} is now {golds}, which is not the one that this line was made for; "
            "clear its decision, and decide on a new sheet"
        )

    def _gold(self, word: str, line: SavedLine, target: Target) -> str:
        """Return the gold that the row is to have."""
        problem = target.problem
        if word == "keep":
            if edited := _edited_gold(line, target.shown_gold):
                raise HardsetError(edited)
            on_parent = self._decided.get(RowKey(problem.parent_id or "", problem.answer_before_review))
            # A rewrite that only has its parent's correction goes on following its parent.
            return on_parent.key.gold if on_parent and on_parent.gold == target.shown_gold else target.shown_gold
        if problem.tests is not None:
            raise HardsetError("a code problem is judged by its tests, and has no gold; keep or drop it")
        if problem.prefix:
            raise HardsetError("a guided copy has its parent's gold; correct the parent")
        column = "rival_answer" if word == "rival" else "new_gold"
        if not (cell := line.cells.get(column)):
            raise HardsetError("the decision is rival, and the line has no rival_answer; put a gold under new_gold")
        rivals = {row["rival_answer"] for _, row in self._rows[problem.id] if row["rival_answer"]}
        gold = next((each for each in rivals if shows(cell, each)), None) if word == "rival" else None
        gold = gold or typed_gold(cell, target.shown_gold, rivals, line.kinds.get(column), line.has_semicolons)
        if word == "rival" and len(gold) >= _LONGEST_RIVAL and gold.endswith("..."):
            raise HardsetError("the rival answer is cut short; put it in full under new_gold")
        return self._gradable(problem, gold, is_as_typed=is_between_backticks(unguarded(cell)))

    def _gradable(self, problem: Problem, gold: str, is_as_typed: bool) -> str:
        """Return a new gold in the form that its task stores. Raises HardsetError if it cannot be graded."""
        if problem.task_kind == MULTIPLE_CHOICE:
            gold = gold.strip("().").upper() if len(gold.strip("().")) == 1 else gold
        elif not problem.is_of_own_task and gold.strip("$").startswith("\\boxed{"):
            gold = last_box(gold) or gold
        elif not (problem.is_of_own_task or is_as_typed) and (whole := re.fullmatch(r"(-?\d+)\.0+", gold)):
            gold = whole[1]  # as in an input, since pandas saves 12 as 12.0
        problem, grader = replace(problem, answer=gold, other_answers=None), self._grader
        why = None if gold else "it is empty"
        if grader and not why:
            fault, check = grader.check_gold(problem), task_of(problem).filters.get(findings.UNGRADABLE)
            if fault:
                why = fault.detail
            elif check and not is_as_typed:
                why = check(problem, grader)
        if why:
            raise HardsetError(f"the new gold cannot be graded: {why}")
        return gold


def _key_of(line: SavedLine) -> LineKey | None:
    return LineKey.parse(unguarded(line.cells.get("key", "")))


def _is_of_no_row(line: SavedLine) -> bool:
    """Say whether a line is one that a person added, such as a total."""
    return not line.cells.keys() & {"key", "id", "question", "stage"}


def _edited_gold(line: SavedLine, shown: str) -> str | None:
    """Return a message if the line's gold cell is no longer the gold that was written to it."""
    if "gold" not in line.cells or shows(line.cells["gold"], shown):
        return None
    return (
        f"its gold cell has {brief(unguarded(line.cells['gold']), 60)}, and the row has {brief(shown, 60)}. Put a "
        "correction under new_gold; if the spreadsheet changed the cell, clear it"
    )
