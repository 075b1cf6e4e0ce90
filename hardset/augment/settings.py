from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from hardset.curate.settings import StageSettings
from hardset.difficulty.settings import Measuring
from hardset.rollout.settings import Endpoint, Generation, Solving, Storing, inherit
from hardset.settings import Commas

Aspect = Literal["background", "term", "subproblem"]


class CheckerSettings(Solving):
    rollouts: int = Field(4, ge=0)
    """The checker's attempts at each rewrite; 0 leaves only the checks that need no model."""


class AugmentSettings(StageSettings, Storing, Generation):
    aspects: Annotated[tuple[Aspect, ...], Commas, Field(min_length=1)] = ("background", "term", "subproblem")
    """The ways to make a question harder: background, term, subproblem."""
    max_added_words: int = Field(100, ge=1)
    """How much longer than its parent a rewrite may be."""
    min_preservation: Literal["undetermined", "confirmed"] = "undetermined"
    """The weakest evidence that a kept rewrite may have."""
    checker: CheckerSettings
    """The model that solves each rewrite blind. Default: the reformulator."""

    @model_validator(mode="before")
    @classmethod
    def _checker_follows_reformulator(cls, values: Any) -> Any:
        own = values.get("checker", {})
        return values | {"checker": inherit(Endpoint.pick(values), own)} if isinstance(own, Mapping) else values


class PrefixSettings(Measuring):
    trial_rollouts: int = Field(8, ge=1)
    """Samples for each prefix that is tried, and fresh ones for the pass rate of the prefix that is chosen."""
    cuts: int = Field(8, ge=1)
    """The most prefixes to try for a problem, evenly spaced over its solution's steps."""
