"""The evidence that a problem's gold answer is right, apart from the policy's own rollouts."""

import re
from collections.abc import Iterator

from hardset.data.manifest import Policy
from hardset.data.problem import ModelCounts, Problem
from hardset.difficulty.bands import lucky_successes
from hardset.errors import RowError
from hardset.tasks.base import Grader
from hardset.tasks.grader import has_verified_solution
from hardset.tasks.lookup import task_of
from hardset.verify.math.quantities import quantities

_MOST_WORDS_OF_A_BARE_ANSWER = 8
_CALCULATION = re.compile(r"\d ?(?:[-+*/^\u00d7\u00f7]|\\times|\\cdot|\\div) ?\d{1,20}\)? ?=")  # 3 + 4 =


def has_solved(counts: ModelCounts, problem: Problem) -> bool:
    """Say whether the model that has these counts reached the gold more often than guessing would."""
    return counts["successes"] > lucky_successes(task_of(problem).guess_rate(problem), counts["rollouts"])


def is_solved_by_another_model(problem: Problem, policy: Policy | None) -> bool:
    return any(has_solved(counts, problem) for counts in _of_others(problem, policy))


def is_mostly_solved_by_another_model(problem: Problem, policy: Policy) -> bool:
    """Say whether another model mostly reaches the gold. That outweighs a policy which repeats another answer."""
    return any(
        2 * counts["successes"] > counts["rollouts"] > 1 and has_solved(counts, problem)
        for counts in _of_others(problem, policy)
    )


def has_support(problem: Problem, grader: Grader) -> bool:
    """Say whether the row itself supports its gold, so that a model which repeats another answer proves nothing."""
    if problem.parent_id and (problem.prefix or problem.preservation in ("certified", "confirmed")):
        return True  # it has its parent's gold, which is judged on the parent's own rollouts
    try:
        return _shows_its_working(problem) and has_verified_solution(problem, grader)
    except RowError:  # a user's grader need not understand a reference solution
        return False


def _shows_its_working(problem: Problem) -> bool:
    """Say whether the solution does more than repeat the gold, as "The answer is 18." does."""
    solution = problem.solution or ""
    other_words = solution.replace(problem.answer, " ").split()
    if _CALCULATION.search(solution) or len(other_words) > _MOST_WORDS_OF_A_BARE_ANSWER:
        return True
    has_other_numbers = bool(quantities(solution) - quantities(problem.answer))  # as in "Twice 7 is 14."
    return has_other_numbers and len(other_words) > 1 and "answer" not in solution.lower()


def _of_others(problem: Problem, policy: Policy | None) -> Iterator[ModelCounts]:
    """Yield the counts of the models other than the policy.

    Counts under the policy's own name may be of its very samples, under an earlier gold.
    """
    return (each for each in problem.model_counts or () if not policy or each["model"] != policy.label)
