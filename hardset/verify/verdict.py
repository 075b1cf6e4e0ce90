from dataclasses import dataclass

GRADER_FAILED = "grader_failed"
"""The reason of a row on which a user's grader raised, hung or crashed."""


@dataclass(frozen=True, slots=True)
class Grade:
    """A Grade is the verdict on one response. It is true only if the response is correct."""

    verdict: str
    """`correct`, `wrong`, `no_answer`, `ungradable`, or the code judge's reason."""
    detail: str | None = None
    """For math, the answer that was read from the response. For multiple choice, the letters that it named.
    For code, the first test that failed, and how."""
    credit: float = 0.0
    """What a response that is not correct still earns: partial credit, or the number that a user's grader gave."""

    @property
    def passed(self) -> bool | None:
        """Say whether the response is correct, or return None if the problem cannot be graded."""
        return None if self.verdict == "ungradable" else self.verdict == "correct"

    @property
    def reward(self) -> float | None:
        """Return 1 for a correct response and `credit` for any other, or None if the problem cannot be graded."""
        if self.passed is None:
            return None
        return 1.0 if self.passed else self.credit

    def __bool__(self) -> bool:
        return self.verdict == "correct"
