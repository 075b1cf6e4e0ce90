"""Another tool's scores beside hardset's verdicts, which is how a broken reward shows."""

from collections import Counter
from collections.abc import Sequence

from hardset.data.figures import DISAGREEMENTS
from hardset.data.folder import Output
from hardset.data.problem import Problem
from hardset.data.schema import DISAGREEMENT_SCHEMA
from hardset.ingest.attempts import Attempt
from hardset.ingest.stages.ingest import ScoreCheck
from hardset.verify.verdict import Grade


class ScoreChecker:
    """This compares another tool's scores with hardset's verdicts, and lists where they disagree."""

    def __init__(self, column: str, pass_score: float | None, highest: float, out: Output) -> None:
        """Set the rule by which a score passes.

        `highest` is the highest score in the input. A reward for form alone is seldom more than half of that.
        """
        self._column, self._pass_score, self._half = column, pass_score, max(highest, 1) / 2
        self._listing = out.listing(DISAGREEMENTS, DISAGREEMENT_SCHEMA)
        self._seen: Counter[tuple[bool, bool]] = Counter()
        """The number of rollouts by whether they pass by their score, and by hardset's verdict."""

    def add(self, problem: Problem, attempts: Sequence[Attempt], grades: Sequence[Grade]) -> None:
        for (sample, score, where, _), grade in zip(attempts, grades, strict=True):
            if score is None:
                continue
            passes = score > self._half if self._pass_score is None else score >= self._pass_score
            self._seen[passes, bool(grade)] += 1
            if passes != bool(grade):
                self._listing.add(
                    {
                        "id": problem.id,
                        "question": problem.question,
                        "answer": problem.answer,
                        "where": where,
                        "passed_by": "theirs" if passes else "hardset",
                        "verdict": grade.verdict,
                        "verdict_detail": grade.detail,
                        "response": sample.text or f"(only thinking) {sample.reasoning}",
                        "score": score,
                    }
                )

    def figures(self) -> ScoreCheck | None:
        if not self._seen:
            return None
        return ScoreCheck(
            column=self._column,
            rule=f"above {self._half:g}" if self._pass_score is None else f"at least {self._pass_score:g}",
            both=self._seen[True, True],
            neither=self._seen[False, False],
            only_theirs=self._seen[True, False],
            only_hardset=self._seen[False, True],
        )
