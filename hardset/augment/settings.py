import re
from collections.abc import Mapping
from importlib.resources import files
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from hardset.curate.settings import Decontaminating, Sharding, StageSettings
from hardset.data.problem import Preservation
from hardset.difficulty.settings import Measuring
from hardset.rollout.settings import MOST_ROLLOUTS, Endpoint, Generation, Solving, Storing, inherit, template
from hardset.settings import Commas, Settings

ASPECTS = ("background", "term", "subproblem", "certified", "nested")
NEED_NO_MODEL = {"certified", "nested"}
CERTIFIED_VERSION = 2
_MOST_STEPS = 4
_COMPARED, _AIMING_ROLLOUTS = 200, 16


def steps_of(aspect: str) -> list[str]:
    """Return the steps of an aspect such as term+subproblem. Case and hyphens do not matter."""
    return re.sub(r"[\s_.-]", "", aspect.lower()).split("+")


def _is_an_aspect(aspect: str) -> str:
    steps = steps_of(aspect)
    if not set(steps) <= set(ASPECTS) or len(steps) > _MOST_STEPS:
        raise ValueError(
            f"should be {', '.join(ASPECTS)}, or up to {_MOST_STEPS} of them joined by +, found {aspect!r}"
        )
    if any(step == "nested" and before not in NEED_NO_MODEL for before, step in pairwise(["", *steps])):
        raise ValueError(f"nested hides a number of a certified sub-problem, as in certified+nested; found {aspect!r}")
    return "+".join(steps)


def _is_a_range(ends: tuple[float, float]) -> tuple[float, float]:
    low, high = ends
    if not 0 < low < high < 1:
        raise ValueError(f"should be two rising rates between 0 and 1, such as 0.2,0.8, found {low:g},{high:g}")
    return ends


def _shipped(name: str) -> str:
    """Return the text of a template that comes with hardset."""
    return files(__package__).joinpath(f"templates/{name}.jinja").read_text(encoding="utf-8")


_Rewriting = Annotated[str, template("question", optional=("theme", "max_added_words", "specification", "variable"))]


class CheckerSettings(Solving):
    rollouts: int = Field(4, ge=0)
    """The most attempts at each rewrite and sub-problem. 0 leaves only the checks that need no model."""
    judge: bool = True
    """Also ask the checker whether a rewrite is equivalent to its parent."""
    judge_prompt: Annotated[str, template("question", "rewrite")] = _shipped("judge")
    """A template with {{ question }} and {{ rewrite }}, or a file, that asks for "Verdict: same" or "different"."""


class ComparedPolicy(Solving):
    rollouts: int = Field(8, ge=2, le=MOST_ROLLOUTS)
    """The number of samples for each problem and rewrite. Default: 8, or with target at most 16."""


class Checking(StageSettings, Sharding, Storing, Decontaminating):
    """These are the settings that `augment` and `audit` share."""

    max_added_words: int = Field(100, ge=1)
    """The most words that a model's rewrite may add to its parent, for each step of its aspect."""


class AddingChildren(Settings):
    parent_columns: Annotated[tuple[str, ...], Commas] = ()
    """The input's own columns that describe only a parent, and are null on its children: names, patterns, or none.
    Default: those named for a model's solve rate or generations and, on rewrites, those that quote the question."""


class AugmentSettings(Checking, Generation, AddingChildren):
    aspects: Annotated[tuple[Annotated[str, AfterValidator(_is_an_aspect)], ...], Commas, Field(min_length=1)] = (
        ASPECTS[:3]
    )
    """The ways to make a question harder: background, term, subproblem, and certified, which needs no model.
    term+certified applies one to the result of the other. Default: the first three, or with target certified."""
    target: Annotated[tuple[float, float], Commas, AfterValidator(_is_a_range)] | None = None
    """A range of the policy's pass rates, such as 0.2,0.8. Only problems that are easier than that are rewritten, and
    each gets a rewrite that lands in the range."""
    tries: int = Field(4, ge=1, le=20)
    """With target, the most rewrites of a problem that are measured."""
    harder_rungs: int = Field(0, ge=0, le=7)
    """With target, also keep this many harder certified rewrites above the one that lands, for training to climb."""
    trial: int = Field(0, ge=0, le=200)
    """Rewrite only this many problems, chosen at random. Show each beside its parent, and what a kept one costs."""
    variants: int = Field(1, ge=1, le=100)
    """The number of rewrites of each problem for each aspect."""
    retries: int = Field(1, ge=0, le=10)
    """How often the reformulator is told what was wrong with a rewrite, and asked again."""
    levels: Annotated[tuple[Annotated[int, Field(ge=0, le=3)], ...], Commas, Field(min_length=1)] = (1, 2, 3)
    """The difficulties of certified sub-problems to draw from. 0 is a single step of arithmetic.
    Default: 1,2,3, or with target all four."""
    certified_version: int | None = Field(None, ge=1, le=CERTIFIED_VERSION)
    """The version of the certified rewrites. 1 makes those of release 18a91c1, whose rollouts you may have.
    Default: the version that the rows already in --out have, else 2."""
    min_preservation: Literal["undetermined", "confirmed", "certified"] = "undetermined"
    """The weakest evidence that a kept rewrite may have."""
    compare: int = Field(0, ge=0)
    """Measure this many problems beside their rewrites, on fresh samples of the policy. Default: 200 with
    policy.model, policy.rollouts, target or keep_harder, else 0."""
    keep_harder: bool = False
    """Keep only rewrites that the policy solves less often than their parent, and yet solves."""
    background_prompt: _Rewriting = _shipped("background")
    """The prompt for background: a template with {{ question }}, or a file. It may also use theme, max_added_words
    and specification."""
    term_prompt: _Rewriting = _shipped("term")
    """The prompt for term, in the same form as background_prompt."""
    subproblem_prompt: _Rewriting = _shipped("subproblem")
    """The prompt for subproblem, in the same form as background_prompt, which may also use variable. It must ask for
    the parts Number:, Sub-problem: and Problem:."""
    retry_prompt: Annotated[str, template("fault")] = _shipped("retry")
    """What the reformulator is told of a failed rewrite: a template with {{ fault }}, or a file."""
    checker: CheckerSettings
    """The model that judges and solves each rewrite. Default: the reformulator."""
    policy: ComparedPolicy
    """The model for target, compare and keep_harder. Default: a recipe's policy, else the reformulator."""

    @property
    def needs_reformulator(self) -> bool:
        return any(set(steps_of(aspect)) - NEED_NO_MODEL for aspect in self.aspects)

    @model_validator(mode="before")
    @classmethod
    def _others_follow_reformulator(cls, values: Any) -> Any:
        """Fill in the defaults that depend on other settings, such as the checker's and the policy's endpoint."""
        tables = {name: values.get(name, {}) for name in ("checker", "policy")}
        if not all(isinstance(own, Mapping) for own in tables.values()):
            return tables | values
        keeps_harder = str(values.get("keep_harder")).lower() in ("true", "1", "yes", "on")
        if values.get("target"):
            values = {"aspects": "certified", "levels": (0, 1, 2, 3)} | values
            tables["policy"] = {"rollouts": _AIMING_ROLLOUTS} | dict(tables["policy"])
        is_wanted = keeps_harder or tables["policy"].get("model") or "rollouts" in tables["policy"]
        values = {"compare": _COMPARED if is_wanted else 0} | values
        values |= {name: inherit(Endpoint.pick(values), own) for name, own in tables.items()}
        is_idle = str(values["compare"]) == "0" and not (keeps_harder or values.get("target"))
        if is_idle:  # nothing is asked of the policy
            return values | {"policy": {}}
        return values

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.target and (self.keep_harder or self.variants > 1 or self.certified_version == 1):
            raise ValueError(
                "target chooses the rewrites itself; leave out keep_harder, variants and certified_version"
            )
        if self.harder_rungs and not self.target:
            raise ValueError("harder_rungs are those above the rewrite that lands in a target; set target too")
        if self.min_preservation == "certified" and self.needs_reformulator:
            raise ValueError("no model's rewrite can be certified; lower min_preservation, or set aspects to certified")
        if self.min_preservation == "confirmed" and self.needs_reformulator and not self.checker.rollouts:
            raise ValueError("with checker.rollouts = 0 no model's rewrite can be confirmed; lower min_preservation")
        return self


class AuditSettings(Checking, CheckerSettings):
    question_column: str | None = "rewrite"
    """The input's column of rewrites."""
    original_column: str = "original"
    """The input's column of the questions that were rewritten."""
    aspect: Annotated[str, AfterValidator(_is_an_aspect)] | None = None
    """The aspect of the rows that name none. Default: a rewrite that defines a new letter is taken for a subproblem."""
    min_preservation: Preservation = "undetermined"
    """The weakest evidence that a kept rewrite may have. refuted keeps every pair."""

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        has_checker = bool(self.model and self.rollouts)
        if self.min_preservation == "certified" or (self.min_preservation == "confirmed" and not has_checker):
            raise ValueError(
                f"no rewrite could be {self.min_preservation}: a checker model confirms, and augment certifies"
            )
        return self


class PrefixSettings(Measuring, Sharding, AddingChildren):
    trial_rollouts: int = Field(8, ge=1, le=MOST_ROLLOUTS)
    """The most samples for each prefix that is tried, and the fresh ones that measure the one that is chosen."""
    cuts: int = Field(8, ge=0)
    """The most prefixes to try for a problem, evenly spaced over its solution's steps. 0 tries every step."""
    copies: int = Field(1, ge=1)
    """The number of guided copies for each unsolved problem. Further ones take the next longer prefixes."""
    oracle: str | None = None
    """Another model that has measured the rows, or whose rollouts were ingested. Where there is no reference solution,
    prefixes are cut from its shortest right rollout."""
    keep_solved: float = Field(1, ge=0, le=1)
    """The share of the solved problems that stay in the mix, chosen at random. 0 leaves POPE's hard set alone."""
