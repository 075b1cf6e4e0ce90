"""What the judge, the sandbox's server and the processes in it agree on."""

from enum import IntEnum
from typing import NamedTuple

PROGRAM, SEND, RECEIVE = 3, 4, 5
"""A process's descriptors after the standard three: what it runs, and its channel to the judge or its partner."""
SCORE = 6
"""Where the tests' process writes the share of a suite's tests that passed. The program's process does not have it."""

MAX_FILE_BYTES = 64 << 20
"""The most that a program may print, or keep in its scratch folder."""
MAX_THREADS = 64

SUITE_RUNNER = "hardset.verify.sandbox.suite.running"
"""The module that a server must preload to run suites. In every server, it would slow each fork."""


class HarnessJob(NamedTuple):
    """A HarnessJob holds what the tests' process is given."""

    preamble: str
    starter: str
    sources: list[str]
    may_be_a_suite: bool
    runs_all: bool
    """Whether a suite goes on after its first failure."""


class Exit(IntEnum):
    """An Exit is the status with which a Python process reports its own end.

    A program can fake these, and gains only another way to fail.
    """

    OK = 0
    RAISED = 1
    BAD_TESTS = 96
    OUT_OF_MEMORY = 97
    WRONG = 98
    PARTNER_ENDED = 99
