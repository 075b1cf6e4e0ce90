"""What the doctor is told, and what it reports."""

from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import Field

from hardset.rollout.settings import Endpoint


class DoctorSettings(Endpoint):
    store: Path | None = None
    """The folder that the rollout store will be in. Default: $HARDSET_STORE, else this folder."""
    timeout: float = Field(60, gt=0)
    """Seconds to wait for one reply from a server."""


class Finding(NamedTuple):
    """A Finding is one line of the doctor's report."""

    state: Literal["ok", "note", "fault"]
    """The severity. A fault would stop a run, or spoil its results. A note matters only to some runs."""
    topic: str
    seen: str
    advice: str = ""
