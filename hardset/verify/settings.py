from pydantic import Field

from hardset.settings import Function, Settings


class Grading(Settings):
    grader: Function | None = None
    """Your own grader as module:function, called with (response, row). Default: the built-in one."""
    strict: bool = False
    """A math answer counts only in a box or in answer tags."""
    time_limit: float = Field(6, gt=0, le=3600)
    """CPU seconds for each test of a code problem that states no limit."""
    memory_mb: int = Field(1024, ge=32)
    """Mebibytes for each test of a code problem that states no limit."""
    unsafe_no_sandbox: bool = False
    """Run model-written code with your own rights and network, where the kernel offers no isolation."""


class Rewarding(Settings):
    partial_credit: bool = False
    """Reward code by the share of tests passed, and a math answer that merely contains the gold with 0.5 (KRPO)."""
