"""Is this response right? `grade`, `grade_async` and `reward` are public; docs/grading.md describes them."""

from hardset.verify.api import grade, grade_async, reward
from hardset.verify.verdict import Grade

__all__ = ["Grade", "grade", "grade_async", "reward"]
