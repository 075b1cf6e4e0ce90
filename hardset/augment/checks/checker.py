"""The checks that take a model: a sub-problem solved alone, a judgement, and blind re-solving.

Failing to solve a rewrite refutes nothing, since being harder is its purpose. And the checker's word counts against a
rewrite only if it can solve the parent, which is the control.
"""

import re
from dataclasses import replace

from hardset.augment.settings import CheckerSettings
from hardset.data.problem import Preservation, Problem, Row
from hardset.difficulty.tally import Tally
from hardset.errors import RowError, brief
from hardset.rollout.solver import Solver
from hardset.rollout.templating import render

LEVELS: tuple[Preservation, ...] = ("refuted", "undetermined", "confirmed", "certified")
TEXT_ONLY = "its text passed, and no model checked it"
_VERDICT = re.compile(r"\bverdict\W{0,6}(?:the )?(same|different)\b(?!\W{0,3} or\b)", re.IGNORECASE)


def _confirms(tally: Tally) -> bool:
    """Say whether the attempts solved it, and gave the gold at least as often as any one wrong answer."""
    _, rival_votes = tally.rival
    return tally.is_solved() and tally.successes >= rival_votes


def _contradicts(tally: Tally) -> bool:
    """Say whether no attempt gave the gold, and most agreed on one wrong answer."""
    _, rival_votes = tally.rival
    return not tally.successes and 2 * rival_votes > max(tally.rollouts, 2)


def _told(tally: Tally) -> str:
    rival, votes = tally.rival
    other = f", and answered {brief(rival, 60)} in {votes}" if votes > 1 else ""
    return f"in {tally.successes} of {tally.rollouts} attempts{other}"


class Checker:
    """A checker uses a model to test whether a rewrite still has its parent's answer."""

    def __init__(self, solver: Solver, settings: CheckerSettings) -> None:
        self.solver = solver
        self._settings = settings

    async def check(self, parent: Problem, child: Problem, rest_is_sound: bool = False) -> Row:
        """Return the child with its outcome. With `rest_is_sound`, its sub-problem is all that is in doubt."""
        evidence: list[str] = []
        try:
            outcome, reason = await self._outcome(parent, child, rest_is_sound, evidence)
        except RowError as error:
            return Row(replace(child, preservation="undetermined", preservation_evidence=TEXT_ONLY), error)
        told = "the checker " + "; ".join(evidence)
        child = replace(child, preservation=outcome, preservation_evidence=told)
        return Row(child, RowError(reason, told) if reason else None)

    async def _outcome(
        self, parent: Problem, child: Problem, rest_is_sound: bool, evidence: list[str]
    ) -> tuple[Preservation, str | None]:
        """Return the child's preservation, and the reason if it is refuted. What is found is added to `evidence`."""
        is_doubted = is_settled = False
        if part := child.subproblem:
            question = f"{part['text']}\n\nWhat is ${part['variable']}$?"
            alone = await self._solve(Problem.new(question, part["value"], extra=child.extra))
            evidence.append(f"solved the sub-problem alone {_told(alone)}")
            # It was meant to be small, so one voice against it needs no control.
            _, rival_votes = alone.rival
            is_unanimous = rival_votes == alone.rollouts and alone.rollouts > 2
            if _contradicts(alone) and (is_unanimous or await self._control(parent, evidence)):
                return "refuted", "subproblem_wrong"
            is_doubted, is_settled = _contradicts(alone), _confirms(alone) and rest_is_sound
        verdict = await self._judge(parent, child) if self._settings.judge else None
        if verdict:
            evidence.append("judged it equivalent" if verdict == "same" else "judged it not equivalent")
        if is_settled and verdict != "different":
            evidence.append("and the rest is unchanged")
            return "confirmed", None
        blind = await self._solve(child)
        evidence.append(f"solved the rewrite {_told(blind)}")
        if _confirms(blind):
            if is_doubted or verdict == "different":
                return "undetermined", None
            return "confirmed", None
        if (_contradicts(blind) or verdict == "different") and await self._control(parent, evidence):
            reason = "answer_changed" if _contradicts(blind) else "not_equivalent"
            return "refuted", reason
        return "undetermined", None

    async def _solve(self, problem: Problem) -> Tally:
        """Attempt the problem. If the first half of the attempts are all right, the others could change nothing."""
        most = self._settings.rollouts
        grades = await self.solver.attempts(problem, (most + 1) // 2)
        if not all(grades):
            grades += await self.solver.attempts(problem, most, start=len(grades))
        return Tally.of(problem, grades)

    async def _control(self, parent: Problem, evidence: list[str]) -> bool:
        """Say whether the checker solves the parent in most attempts, so that its word counts."""
        grades = await self.solver.attempts(parent, self._settings.rollouts)
        evidence.append(f"solved the parent in {sum(map(bool, grades))} of {len(grades)}")
        return 2 * sum(map(bool, grades)) > len(grades)

    async def _judge(self, parent: Problem, child: Problem) -> str | None:
        """Return the checker's verdict on the pair, "same" or "different", or None if it gives none."""
        prompt = render(self._settings.judge_prompt, question=parent.question, rewrite=child.question)
        try:
            (reply,) = await self.solver.sampler.sample([{"role": "user", "content": prompt}], 1)
        except RowError as error:
            if error.reason == "prompt_too_long":  # both do not fit at once, and each can still be solved
                return None
            raise
        verdicts = [] if reply.truncated else _VERDICT.findall(reply.text)
        return verdicts[-1].lower() if verdicts else None


def too_weak(child: Problem, least: Preservation) -> RowError | None:
    """Return a fault if the child's preservation is weaker than `least`."""
    if LEVELS.index(child.preservation or "undetermined") >= LEVELS.index(least):
        return None
    return RowError("unconfirmed", child.preservation_evidence or "")
