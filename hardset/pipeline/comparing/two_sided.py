"""What changed in a row that both sets have, and why. A's columns are named a_NAME, and B's NAME."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from hardset.data.manifest import Manifest
from hardset.data.model_counts import short_name
from hardset.pipeline.comparing.causes import Explanation, Kind, first_that_applies, text
from hardset.pipeline.comparing.settings import SettingChange, policy_identity
from hardset.pipeline.comparing.sides import Side

GOLD = ("answer", "other_answers", "tests")


class Property(NamedTuple):
    """A property is one thing about a row that may change."""

    has_changed: pl.Expr
    columns: dict[str, pl.Expr]
    """The change's `before`, `after`, `cause` and `why`."""


def differs(*names: str) -> pl.Expr:
    """Return the test of whether a row differs between A and B in any of these columns."""
    return pl.any_horizontal(pl.col(f"a_{name}").ne_missing(pl.col(name)) for name in names)


def with_parents(pairs: pl.DataFrame) -> pl.DataFrame:
    """Mark the rows whose parent's gold, phase or split changed."""
    changed = {"gold": differs(*GOLD), "phase": differs("phase"), "split": differs("split")}
    return pairs.with_columns(
        pl.col("parent_id").is_in(pl.col("id").filter(test).implode()).fill_null(False).alias(f"parents_{name}_changed")
        for name, test in changed.items()
    )


def properties(a: Side, b: Side, settings: Sequence[SettingChange]) -> dict[Kind, Property]:
    """Return how to find and explain a change of gold, band, phase and split."""

    def plain(name: str, explanations: Sequence[Explanation]) -> Property:
        values = {"before": pl.col(f"a_{name}").cast(pl.String), "after": pl.col(name).cast(pl.String)}
        return Property(differs(name), values | first_that_applies(explanations))

    golds = {"before": _gold("a_"), "after": _gold("")}
    return {
        "gold": Property(differs(*GOLD), golds | first_that_applies(_of_gold(a, b))),
        "band": plain("band", _of_band(a.manifest, b.manifest, settings)),
        "phase": plain("phase", _of_phase(a.manifest, b.manifest, settings)),
        "split": plain("split", _of_split(a, b, settings)),
    }


def _gold(side: str) -> pl.Expr:
    """Describe a row's gold, by its answers or its number of tests. `side` is what its columns' names start with."""
    answers = pl.concat_str(f"{side}answer", f"{side}other_answers", separator=" or ", ignore_nulls=True)
    tests = pl.when(pl.col(f"{side}cases") > 0).then(text(pl.col(f"{side}cases"), " tests")).otherwise(text("tests"))
    return pl.when(pl.col(f"{side}tests").is_null()).then(answers).otherwise(tests)


def _of_gold(a: Side, b: Side) -> list[Explanation]:
    """List the reasons why a row's gold may have changed, in the order to try them."""
    is_same_input = a.input_fingerprint == b.input_fingerprint
    what = pl.when(differs("tests")).then(text("other tests")).otherwise(text("another gold"))
    return [
        Explanation("amended", differs("amended") & pl.col("amended").is_not_null(), pl.col("amended")),
        Explanation("amended", differs("amended"), text("only A has the amendment: ", pl.col("a_amended"))),
        Explanation("parent", pl.col("parents_gold_changed"), _with_parent("gold")),
        Explanation("reading", is_same_input, text("the input is the same, but reading it or a stage gave ", what)),
        Explanation(
            "input",
            differs("source"),
            text("it is from ", pl.col("a_source"), " in A, and from ", pl.col("source"), " in B, which has ", what),
        ),
        Explanation("input", True, text("the input has ", what)),
    ]


def _of_band(a: Manifest, b: Manifest, settings: Sequence[SettingChange]) -> list[Explanation]:
    """List the reasons why a row's band may have changed, in the order to try them."""
    edges = _named(settings, "band_edges")
    return [
        Explanation("measured", pl.col("a_rollouts").is_null(), text("only B measured it: ", _counts(""))),
        Explanation("measured", pl.col("rollouts").is_null(), text("only A measured it: ", _counts("a_"))),
        Explanation("settings", ~differs("rollouts", "successes") & bool(edges), text(edges)),
        *_of_counts(a, b),
        Explanation("settings", True, text("its counts are the same, ", _counts(""), ", and are read by other rules")),
    ]


def _of_counts(a: Manifest, b: Manifest) -> list[Explanation]:
    """Say why a row has other counts, if it has."""
    has_others = differs("rollouts", "successes")
    counts = text(_counts("a_"), " in A, and ", _counts(""), " in B")
    a_model = short_name(a.policy.model) if a.policy else None
    b_model = short_name(b.policy.model) if b.policy else None
    is_another = bool(a_model and b_model) and (a_model != b_model or policy_identity(a) != policy_identity(b))
    model = f"another model, {b_model} for {a_model}" if a_model != b_model else f"another version of {a_model}"
    is_asked_otherwise = bool(a.policy and b.policy and a.policy.key != b.policy.key)
    return [
        Explanation("gold", has_others & differs(*GOLD), text("it was graded against another gold: ", counts)),
        Explanation("model", has_others & is_another, text(f"{model}, measured it: ", counts)),
        Explanation(
            "sampling", has_others & is_asked_otherwise, text("the prompt, sampling or grader differs: ", counts)
        ),
        Explanation("counts", has_others, text("it has other counts: ", counts)),
    ]


def _of_phase(a: Manifest, b: Manifest, settings: Sequence[SettingChange]) -> list[Explanation]:
    """List the reasons why a row's phase may have changed, in the order to try them."""
    sizes = _named(settings, "keep")
    *explained_counts, unexplained_counts = _of_counts(a, b)
    return [
        Explanation("settings", ~pl.col("a_has_phase"), text("only B has phases")),
        Explanation("settings", ~pl.col("has_phase"), text("only A has phases")),
        Explanation("parent", pl.col("is_guided") & pl.col("parents_phase_changed"), _with_parent("phase")),
        Explanation(
            "other_rows", differs("split"), text("its split changed, and a validation row is in no later phase")
        ),
        *explained_counts,
        Explanation("settings", bool(sizes), text(sizes)),
        unexplained_counts,
        Explanation("other_rows", True, text("its counts are the same, but it ranks otherwise among the other rows")),
    ]


def _of_split(a: Side, b: Side, settings: Sequence[SettingChange]) -> list[Explanation]:
    """List the reasons why a row's split may have changed, in the order to try them."""
    splitting = {
        step.manifest.stage for side in (a, b) for step in side.steps if "validation" in step.manifest.settings
    }
    own = [each for each in settings if each.stage in splitting]
    drawn = _named(own, "validation") or _named(own, "seed")
    return [
        Explanation("parent", pl.col("parents_split_changed"), _with_parent("split")),
        Explanation("settings", bool(drawn), text(drawn)),
        Explanation(
            "other_rows", bool(splitting), text("the split was drawn again among other rows; --previous keeps it")
        ),
        Explanation("input", True, text("the input has it in another split")),
    ]


def _with_parent(what: str) -> pl.Expr:
    return text(f"the {what} of its parent ", pl.col("parent_id"), " changed")


def _counts(side: str) -> pl.Expr:
    """Describe a row's counts, as in "3 of 8 right". `side` is what its columns' names start with."""
    return text(pl.col(f"{side}successes"), " of ", pl.col(f"{side}rollouts"), " right")


def _named(settings: Sequence[SettingChange], key: str) -> str:
    """Say how a setting differs. It is empty if the setting does not."""
    found = next((each for each in settings if each.key == key), None)
    return f"{found.stage}.{key} is {found.before} in A, and {found.after} in B" if found else ""
