from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Grade:
    verdict: str
    """`correct`, `wrong`, `no_answer`, `ungradable`, or the code judge's reason."""
    detail: str | None = None
    """For math, the answer that was read from the response. For code, the first test that failed, and how."""
    credit: float = 0.0
    """What a response that is not correct still earns, if partial credit was asked for."""

    @property
    def passed(self) -> bool | None:
        """None if the problem cannot be graded."""
        return None if self.verdict == "ungradable" else self.verdict == "correct"

    @property
    def reward(self) -> float | None:
        return None if self.passed is None else 1.0 if self.passed else self.credit

    def __bool__(self) -> bool:
        return self.verdict == "correct"
