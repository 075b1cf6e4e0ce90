"""Why a row is in one set and not in the other."""

import polars as pl

from hardset.pipeline.comparing.causes import Explanation, first_that_applies, text
from hardset.pipeline.comparing.pairing import paired
from hardset.pipeline.comparing.sides import Side
from hardset.pipeline.own.stage import OwnStage
from hardset.pipeline.stages import stage_of
from hardset.review.decisions import DROPPED_IN_REVIEW


def with_evidence(
    rows: pl.DataFrame, own_rows: pl.DataFrame, other: Side, other_rows: pl.DataFrame, others_alone: pl.DataFrame
) -> pl.DataFrame:
    """Add what the other side did with each of `rows`, with its parent, and with rows that may be there in its place.

    `own_rows` and `other_rows` are all of each side's, and `others_alone` those that only the other side has.
    """
    rejects = other.rejects(pl.concat([rows["id"], rows["parent_id"].drop_nulls()]))
    pairs = paired(rows, rejects, [["id", "answer"], ["id"]])
    fates = rejects.select("stage", "reason", "detail", amended_there="amended")[pairs["right"]]
    fates = fates.with_columns(place=pairs["left"])
    rows = rows.join(fates, on="place", how="left", maintain_order="left")
    rows = rows.with_columns(has_a_copy=pl.col("id").is_in(other_rows["id"].implode()))

    def add(found: pl.DataFrame, on: list[str]) -> pl.DataFrame:
        """Join to each row the first of `found` that agrees with it in these columns."""
        firsts = found.drop_nulls(on).join(rows.select(on), on=on, how="semi", maintain_order="left")
        return rows.join(firsts.unique(on, keep="first"), on=on, how="left", maintain_order="left")

    rows = add(own_rows.select(parent_id="id", own_parents_gold="answer", own_parents_band="band"), ["parent_id"])
    rows = add(other_rows.select(parent_id="id", parents_gold="answer", parents_band="band"), ["parent_id"])
    rows = add(rejects.select(parent_id="id", parents_stage="stage", parents_reason="reason"), ["parent_id"])
    sibling_key = ["parent_id", "aspect"]
    rows = add(others_alone.select(*sibling_key, sibling="id"), sibling_key)
    rows = add(rejects.select(*sibling_key, siblings_stage="stage", siblings_reason="reason"), sibling_key)
    # A namesake is a row that only the other side has, under the same id in the input. It is this row, edited.
    originals = other_rows.filter(pl.col("parent_id").is_null())
    has_a_unique_id = pl.struct("source", "source_id").is_unique()
    is_only_there = pl.col("place").is_in(others_alone["place"].implode())
    namesakes = originals.drop_nulls("source_id").filter(has_a_unique_id & is_only_there)
    return add(namesakes.select("source", "source_id", namesake="id"), ["source", "source_id"])


def explained(own: Side, other: Side) -> dict[str, pl.Expr]:
    """Return the `cause` and `why` of rows that `own` has and `other` has not, from the columns of `with_evidence`."""
    col, there = pl.col, other.label
    is_new = own.label == "B"
    amended = col("amended" if is_new else "amended_there")
    is_newly_amended = amended.is_not_null() & col("amended").ne_missing(col("amended_there"))
    is_newly_amended &= col("reason") != DROPPED_IN_REVIEW  # the reason says it all
    if_amended = pl.when(is_newly_amended).then(text("; amended in B: ", amended)).otherwise(text(""))
    rejected = text(f"{there}'s ", col("stage"), " dropped it as ", col("reason"), ": ", col("detail"), if_amended)
    made_here = col("parent_id").is_not_null() if own.stages_that_add() else pl.lit(False)
    of_children = [each._replace(applies=made_here & each.applies) for each in _of_children(own, other)]
    is_same_input = own.input_fingerprint == other.input_fingerprint
    lost = " or ".join(other.stages_not_at_hand())
    users_stages = " or ".join(
        step.manifest.stage
        for step in own.steps
        if step.manifest.counts.added and isinstance(stage_of(step.manifest), OwnStage)
    )
    return first_that_applies(
        [
            Explanation("rejected", col("reason").is_not_null(), rejected),
            *of_children,
            Explanation(
                "edited",
                col("namesake").is_not_null() & col("parent_id").is_null(),
                text(f"its text differs in {there}, where the input's row ", col("source_id"), " is ", col("namesake")),
            ),
            Explanation(
                "not_made",
                (col("source").is_null() | is_same_input) & bool(users_stages),
                text(f"{own.label}'s {users_stages} may have added it, and {there} has no such row"),
            ),
            Explanation(
                "unknown", bool(lost), text(f"{there}'s {lost} may have dropped it, but that folder is not at hand")
            ),
            Explanation(
                "reading", is_same_input, text("the input is the same, but its text was read or changed otherwise")
            ),
            Explanation("input", col("has_a_copy"), text(f"{there}'s input has fewer copies of it")),
            Explanation("input", True, text("it is new in the input" if is_new else "it is gone from the input")),
        ]
    )


def _of_children(own: Side, other: Side) -> list[Explanation]:
    """List the reasons why `other` may lack a row that `own` made from a parent, in the order to try them."""
    col, there = pl.col, other.label
    parent = text("its parent ", col("parent_id"))
    what = pl.when("is_guided").then(text("guided copy")).otherwise(text(col("aspect").fill_null("added"), " row"))
    has_no_parent = col("parents_gold").is_null()
    their_stages = {step.manifest.stage for step in other.steps}
    not_run = [name for name in own.stages_that_add() if name not in their_stages]
    lacking = f" ({there} did not run {' or '.join(not_run)})" if not_run else ""
    return [
        Explanation(
            "parent",
            has_no_parent & col("parents_reason").is_not_null(),
            text(f"{there}'s ", col("parents_stage"), " dropped ", parent, " as ", col("parents_reason")),
        ),
        Explanation("parent", has_no_parent, text(parent, f" is not in {there}")),
        Explanation(
            "parent",
            col("parents_gold") != col("own_parents_gold"),
            text(parent, " has the gold ", col("parents_gold"), f" in {there}, and not ", col("own_parents_gold")),
        ),
        Explanation(
            "not_made",
            col("sibling").is_not_null(),
            text(f"{there} has another ", what, " of ", parent, " in its place, ", col("sibling")),
        ),
        Explanation(
            "not_made",
            col("siblings_reason").is_not_null(),
            text(
                text(f"{there} made another ", what, " of ", parent),
                text(", which its ", col("siblings_stage"), " dropped as ", col("siblings_reason")),
            ),
        ),
        Explanation(
            "parent",
            col("is_guided") & (col("parents_band") != col("own_parents_band")),
            text(parent, " is ", col("parents_band"), f" in {there}, and not ", col("own_parents_band")),
        ),
        Explanation("not_made", True, text(f"{there} made no ", what, " of ", parent, lacking)),
    ]
