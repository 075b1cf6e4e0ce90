"""Applying decisions to the rows that a stage reads and writes."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hardset.data.figures import AmendmentCounts, StageFigures
from hardset.data.manifest import Manifest, RecordedAmendments
from hardset.data.problem import Problem, Row
from hardset.data.review import Review
from hardset.errors import RowError
from hardset.review import decisions as findings
from hardset.review.amendments import Amendments, as_records, read_amendments
from hardset.review.copies import decisions_behind
from hardset.review.corrections import corrected, let_stand, unfit_for_a_new_gold
from hardset.review.decisions import Decision, RowKey
from hardset.tasks.base import Grader


class Amender(Review):
    """Applies a person's decisions to the rows that a stage reads and writes.

    Applying a decision twice is the same as applying it once, so every stage of a run applies them all.
    """

    def __init__(
        self, file: str | None, before: Sequence[Manifest], grader: Callable[[], Grader], is_own_stage: bool = False
    ) -> None:
        """Take the decisions of `file` over those that the stages `before` ran with."""
        self._file, self._grader, self._is_own_stage = file, grader, is_own_stage
        self._inherited = decisions_behind(before)
        self._earlier = StageFigures.of(before[-1]).amendments if before else None
        self.decisions: Amendments = self._inherited | (read_amendments(Path(file)) if file else {})
        self.ids = {key.id for key in self.decisions}
        self.has_new_decisions = _public(self.decisions) != _public(self._inherited)
        self._matched: set[RowKey] = set()
        self._kept: set[RowKey] = set()
        self._dropped: dict[RowKey, str] = {}
        self._other_golds: dict[str, str] = {}
        self._contradicted: dict[str, str] = {}

    def read(self, row: Row) -> Row:
        """Return a row that a stage has read, with the decisions on it and on its parent applied."""
        problem, fault = row
        own, on_parent = self._decision_on(problem), self._decision_on_parent(problem)
        if not (own or on_parent):
            return row
        if dropping := _reason_to_drop(own, on_parent):
            return Row(replace(problem, amended=problem.amended or "dropped in review"), dropping)
        # Of a row that could not be read, only a damaged gold can be mended.
        if fault and not (fault.reason == findings.UNGRADABLE and problem.answer and own and own.action != "drop"):
            return row
        return self._kept_row(problem, own if own and own.action != "drop" else None, on_parent)

    def written(self, row: Row) -> Row:
        """Return a row that a stage is about to write, with the decisions applied to it and to the stage's verdict."""
        problem, fault = row
        if not (problem.id in self.ids or problem.parent_id):
            return row
        own = self._decision_on(problem)
        if fault is None or (own and self._is_overruled(own, problem, fault.reason)):
            row = self.read(Row(problem))
        elif fault.reason != findings.DROPPED_IN_REVIEW and own and own.drops:
            row = self.read(row)
        if own and own.action != "drop":
            self.note_fate(own, row.fault.reason if row.fault else None)
        return row

    def settles(self, problem: Problem, finding: str) -> bool:
        own = self._decision_on(problem)
        return bool(own and own.settles(finding))

    def takes_its_copies_along(self, problem: Problem) -> bool:
        own = self._decision_on(problem)
        return bool(own and own.drops and own.about & {findings.SUSPECT_GOLD, findings.DOUBTFUL, findings.KEPT})

    def note_fate(self, decision: Decision, reason: str | None) -> None:
        """Note that a row which a person wanted was kept, or the reason for which it was not."""
        if reason is None:
            self._kept.add(decision.key)
        elif reason != findings.DUPLICATE or findings.DUPLICATE in decision.about:  # else its twin stands for it
            self._dropped[decision.key] = reason

    def recorded(self) -> RecordedAmendments | None:
        """Return the decisions for the manifest, unless an earlier stage's manifest has just these."""
        if not (self._file and self.has_new_decisions):
            return None
        return RecordedAmendments(file=Path(self._file).name, decisions=_public(self.decisions))

    def counts(self) -> AmendmentCounts:
        """Say what has come of the decisions, in this stage and those before it."""
        earlier = self._earlier or AmendmentCounts(decisions={})
        matched = self._matched | {key for key in self._inherited if str(key) not in earlier.unmatched}
        unmatched = {key: each for key, each in sorted(self.decisions.items()) if key not in matched}
        other_golds = {
            str(key): gold
            for key in unmatched
            if (gold := self._other_golds.get(key.id, earlier.other_golds.get(str(key)))) is not None
        }
        wanted = {str(key) for key, each in self.decisions.items() if each.action != "drop" and key not in self._kept}
        dropped = earlier.still_dropped | {str(key): reason for key, reason in self._dropped.items()}
        unchanged = {str(key) for key, each in self._inherited.items() if each.gold == self.decisions[key].gold}
        return AmendmentCounts(
            decisions=dict(Counter(each.action for each in self.decisions.values())),
            contaminated=sum(
                findings.CONTAMINATED in each.about and each.action != "drop" for each in self.decisions.values()
            ),
            unmatched={str(key): each.action for key, each in unmatched.items()},
            other_golds=other_golds,
            still_dropped={row: reason for row, reason in sorted(dropped.items()) if row in wanted},
            contradicted={row: rival for row, rival in earlier.contradicted.items() if row in unchanged}
            | self._contradicted,
        )

    def _decision_on(self, problem: Problem) -> Decision | None:
        """Find the decision on this row, and note that it has found its row, or that the row has another gold."""
        if problem.id not in self.ids:
            return None
        key = RowKey.of(problem)
        if key not in self.decisions:
            self._other_golds[problem.id] = key.gold
            return None
        self._matched.add(key)
        return self.decisions[key]

    def _decision_on_parent(self, problem: Problem) -> Decision | None:
        """Find the decision on the row that this one was made from, or on the original, whichever does the more."""
        if problem.parent_id is None:
            return None
        keys = (RowKey(name, problem.answer_before_review) for name in (problem.parent_id, problem.family_id))
        found = [each for each in map(self.decisions.get, keys) if each and not each.only_confirms]
        return min(found, key=lambda each: ("drop", "gold", "keep").index(each.action), default=None)

    def _is_overruled(self, own: Decision, problem: Problem, reason: str) -> bool:
        """Say whether a decision keeps a row that a stage dropped for this reason.

        The stages that filter ask `settles` themselves. What is left is a choice by a setting, or a user's stage.
        """
        can_be = reason in findings.CHOSEN_BY_A_SETTING or (self._is_own_stage and problem.amended is not None)
        return can_be and own.settles(reason)

    def _kept_row(self, problem: Problem, own: Decision | None, on_parent: Decision | None) -> Row:
        """Return a row that no decision drops, with the gold that it is to have."""
        if on_parent:
            inherited_gold = on_parent.gold
        elif own:
            inherited_gold = problem.answer_before_review
        else:
            inherited_gold = problem.answer
        gold = own.new_gold if own and own.new_gold else inherited_gold
        if gold != problem.answer:
            if not own and (unfit := unfit_for_a_new_gold(problem, gold)):
                return Row(problem, unfit)
            problem = corrected(problem, gold, self._grader())
            if fault := _ungradable(problem, self._grader()):
                return Row(problem, fault)
        if own:
            problem = let_stand(problem, own, is_its_parents_gold=gold == inherited_gold)
        if problem.rival_answer and _vouches_for(problem, own, on_parent):
            if own and own.new_gold:
                self._contradicted[str(own.key)] = problem.rival_answer
            doubt = None if problem.doubt == findings.SUSPECT_GOLD else problem.doubt
            problem = replace(problem, doubt=doubt, rival_answer=None, rival_votes=None)
        return Row(problem)


def is_its_parents_problem(problem: Problem) -> bool:
    """Say whether a problem surely has its parent's answer, as a guided copy and a certified rewrite do."""
    return bool(problem.parent_id) and (bool(problem.prefix) or problem.preservation == "certified")


def _public(decisions: Amendments) -> list[dict[str, Any]]:
    return as_records(decisions.values(), is_public=True)


def _vouches_for(problem: Problem, own: Decision | None, on_parent: Decision | None) -> bool:
    """Say whether a decision on the row, or on a parent with the same answer, vouches for its gold."""
    voices = (own, on_parent if is_its_parents_problem(problem) else None)
    return any(each.settles(findings.SUSPECT_GOLD) for each in voices if each)


def _reason_to_drop(own: Decision | None, on_parent: Decision | None) -> RowError | None:
    if own and own.drops:
        return RowError("dropped_in_review", own.note or "a person dropped it")
    if on_parent and on_parent.drops:
        return RowError("dropped_in_review", f"its parent, {on_parent.key.id}, was dropped in review")
    return None


def _ungradable(problem: Problem, grader: Grader) -> RowError | None:
    """Say why an amended gold cannot be graded, if it cannot. One that was written by hand has not been checked."""
    if problem.tests is not None:
        return RowError("ungradable", "its amendment gives it a gold, and a code problem is judged by its tests")
    fault = grader.check_gold(problem)
    if fault is None:
        return None
    return RowError(fault.reason, f"the new gold in its amendment cannot be graded: {fault.detail}")
