from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from hardset.settings import Function, Settings


def _as_pairs_of_marks(value: Any) -> str | None:
    """Write the marks as one text with commas, which a manifest, a flag and a trainer's keywords can all hold."""
    if not value:
        return None
    listed = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    marks = [mark.strip() for mark in listed.split(",")]
    if len(marks) % 2 or not all(marks) or set(marks[::2]) & set(marks[1::2]):
        raise ValueError(f"should be an opening mark and a different closing one, as in <s1>,</s1>; found {listed!r}")
    return ",".join(marks)


class Grading(Settings):
    grader: Function | None = None
    """Your own grader as module:function, called with (response, row). It returns True, False or a number from 0 to 1.
    Default: the built-in one."""
    grader_timeout: float = Field(60, gt=0, le=86_400)
    """The seconds that your grader may take for one response. A row on which it takes longer is dropped and
    reported."""
    strict: bool = False
    """Count a math answer or a chosen option only if it is in a box or in answer tags."""
    thinking_marks: Annotated[str | None, BeforeValidator(_as_pairs_of_marks)] = None
    """The marks that open and close your model's thinking, such as `<scratch>,</scratch>`, if they are not among the
    built-in ones. More pairs may follow."""
    time_limit: float = Field(6, gt=0, le=3600)
    """The CPU seconds allowed for each test of a code problem that states no limit."""
    memory_mb: int = Field(1024, ge=32)
    """The memory, in mebibytes, allowed for each test of a code problem that states no limit."""
    unsafe_no_sandbox: bool = False
    """Run model-written code with your own rights and network, where the kernel offers no isolation."""


class Rewarding(Settings):
    partial_credit: bool = False
    """Reward code by the share of tests passed, and a math answer that merely contains the gold with 0.5 (KRPO)."""
