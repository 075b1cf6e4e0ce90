"""A person's decision on one row, and which of hardset's findings it overrules."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self, get_args

from hardset.curate.settings import Switch
from hardset.data.problem import Problem

Action = Literal["keep", "drop", "gold"]

SUSPECT_GOLD, CONFLICT, DOUBTFUL, UNDETERMINED = "suspect_gold", "conflicting_answers", "doubtful", "undetermined"
KEPT, DUPLICATE, CONTAMINATED, UNCONFIRMED = "kept", "duplicate", "contaminated", "unconfirmed"
UNGRADABLE, SOLUTION_DISAGREES, DROPPED_IN_REVIEW = "ungradable", "solution_disagrees", "dropped_in_review"

OUT_OF_RANGE = frozenset(("too_hard", "too_easy"))
CHOSEN_BY_A_SETTING = frozenset((*OUT_OF_RANGE, "solved", "not_harder", "out_of_reach", "only_longer"))
"""The reasons that come from a setting. A row dropped for one comes back only if its decision names that reason."""
NOT_SELECTED = frozenset(("where_false", "where_null", "no_quota", "over_quota", "not_in_top", "parent_dropped"))
BEYOND_REVIEW = frozenset(
    (
        *("unreadable", "no_question", "no_tests", "not_sampled", "near_held_out", "intermediate", "parent_amended"),
        *("unsupported", "prompt_too_long", "request_failed", "grader_failed", "no_solution", "guided"),
        *NOT_SELECTED,
    )
)
"""The reasons that no decision overrules. A row that was dropped for one of these never comes back."""

_BUILT_IN_FILTERS = frozenset(get_args(Switch)) - {DUPLICATE, CONFLICT}
_ABOUT_THE_GOLD = frozenset((SUSPECT_GOLD, CONFLICT, UNGRADABLE, SOLUTION_DISAGREES, UNDETERMINED, UNCONFIRMED))


class RowKey(NamedTuple):
    """A key names the row that a decision is for. Conflicting duplicates share an id, and differ in their golds."""

    id: str
    gold: str
    """The gold as the input has it, before any correction."""

    @classmethod
    def of(cls, problem: Problem) -> Self:
        return cls(problem.id, problem.answer_before_review)

    def __str__(self) -> str:
        return f"{self.id} (gold {self.gold})" if self.gold else self.id


@dataclass(frozen=True)
class Decision:
    """A decision is what a person chose for one row: to keep it, to drop it, or to change its gold."""

    key: RowKey
    action: Action
    new_gold: str | None = None
    about: frozenset[str] = frozenset()
    """The findings that the person was shown. It may be empty in a decision that was written by hand."""
    note: str = ""
    question: str = ""
    """The start of the question, for whoever reads the file."""

    @property
    def gold(self) -> str:
        """Return the gold that the row has once this decision is applied."""
        return self.key.gold if self.new_gold is None else self.new_gold

    @property
    def only_confirms(self) -> bool:
        """Say whether the decision only agrees that a copy is a duplicate.

        The row that was kept may have the same id and gold.
        """
        return self.action == "drop" and self.about == {DUPLICATE}

    @property
    def drops(self) -> bool:
        return self.action == "drop" and not self.only_confirms

    def settles(self, finding: str) -> bool:
        """Say whether the row is to be kept in spite of a finding.

        A person who vouched for a gold has not seen a benchmark's item, so it counts what the decision is about.
        """
        if self.action == "drop" or finding in BEYOND_REVIEW:
            return False
        if finding in self.about or finding == CONFLICT:
            return True
        if self.action == "gold" and finding in (UNDETERMINED, UNCONFIRMED, SOLUTION_DISAGREES):
            return True
        if not self.about:
            return finding in _ABOUT_THE_GOLD if self.action == "gold" else _is_a_judgement(finding)
        if finding in (UNDETERMINED, UNCONFIRMED):
            return bool(self.about & {UNDETERMINED, UNCONFIRMED})
        # Only the first filter that objects is ever shown, so a row that is brought back must pass the later ones.
        was_brought_back = any(each == CONTAMINATED or is_a_filter(each) for each in self.about - {UNGRADABLE})
        return was_brought_back and is_a_filter(finding)

    def answers(self, finding: str) -> bool:
        """Say whether a sheet need not ask about this finding again."""
        return self.drops or finding in self.about or finding == KEPT or self.settles(finding)

    def described(self) -> str:
        return f"gold changed to {self.new_gold}" if self.action == "gold" else self.action


def is_a_filter(reason: str) -> bool:
    """Say whether a reason for dropping a row comes from one of curate's filters, or from a user's."""
    return reason in _BUILT_IN_FILTERS or reason.partition(":")[0] == "filtered"


def _is_a_judgement(finding: str) -> bool:
    return is_a_filter(finding) or finding in (*_ABOUT_THE_GOLD, CONTAMINATED, DOUBTFUL, DUPLICATE)


def rivals_among(decisions: Iterable[Decision]) -> tuple[Decision, Decision] | None:
    """Find two decisions that keep one question with different golds."""
    kept: dict[str, Decision] = {}
    for decision in decisions:
        if decision.action == "drop":
            continue
        first = kept.setdefault(decision.key.id, decision)
        if first.gold != decision.gold:
            return first, decision
    return None
