"""What else changes in a row when its gold is corrected, or a person lets it stand."""

import re
from dataclasses import replace

from hardset.data.problem import GOLD_CHANGED, Problem, never_measured
from hardset.errors import HardsetError, RowError
from hardset.review.decisions import SOLUTION_DISAGREES, UNDETERMINED, Decision
from hardset.tasks.base import Grader
from hardset.tasks.grader import has_verified_solution

_KEPT = "kept in review"
_OUTDATED = ", before its gold was changed"
_OWN_GOLD = "its gold was set in review, and is not its parent's"


def corrected(problem: Problem, gold: str, grader: Grader) -> Problem:
    """Return the row with a new gold, and without all that was found out under the old one."""
    old = problem.answer_before_review
    problem = replace(
        never_measured(problem),
        answer=gold,
        other_answers=None,
        amended=None if gold == old else GOLD_CHANGED.format(old=old, new=gold),
        phase=None,
        passed=None,
        verdict=None,
    )
    if problem.preservation == UNDETERMINED and not (problem.preservation_evidence or "").endswith(_OUTDATED):
        problem = replace(problem, preservation_evidence=f"{problem.preservation_evidence}{_OUTDATED}")
    return problem if _solution_reaches_the_gold(problem, grader) else replace(problem, solution=None)


def let_stand(problem: Problem, decision: Decision, is_its_parents_gold: bool) -> Problem:
    """Mark a row that a person kept. That person's word is the evidence for a rewrite that had none."""
    problem = replace(problem, amended=problem.amended or _KEPT)
    if decision.action == "keep" and SOLUTION_DISAGREES in decision.about:
        problem = replace(problem, solution=None)
    if problem.preservation is None:
        return problem
    if not is_its_parents_gold:
        return replace(problem, preservation="undetermined", preservation_evidence=_OWN_GOLD)
    if problem.preservation == "refuted" or (problem.preservation == UNDETERMINED and decision.settles(UNDETERMINED)):
        evidence = f"a person kept it in review. Before that: {problem.preservation_evidence}"
        return replace(problem, preservation="confirmed", preservation_evidence=evidence)
    return problem


def unfit_for_a_new_gold(child: Problem, gold: str) -> RowError | None:
    """Say why a child cannot follow its parent to a new gold, if it cannot.

    A certified rewrite is the same problem by proof, and an undetermined one was never shown to have either gold.
    """
    if child.prefix:
        return RowError("parent_amended", "its prefix leads to its parent's old gold; run prefix again")
    if child.preservation == "confirmed":
        return RowError("parent_amended", "it was confirmed against its parent's old gold; run augment again")
    gold_on_its_own = rf"(?<![\w.]){re.escape(gold)}(?!\w|\.\d)"  # 12 in "is 12.", but not in "112" or "12.5"
    if child.preservation == UNDETERMINED and re.search(gold_on_its_own, child.question):
        return RowError("parent_amended", "it mentions its parent's new gold, and may give it away; run augment again")
    return None


def _solution_reaches_the_gold(problem: Problem, grader: Grader) -> bool:
    try:
        return has_verified_solution(problem, grader)
    except HardsetError:  # a user's grader need not understand a solution, or be given to this stage
        return False
