"""The figures of an aimed run and of a trial, and their lines in the summary."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from hardset.curate.stage import Table, counted
from hardset.data.figures import Figures

if TYPE_CHECKING:
    from hardset.data.manifest import Manifest


class RungCounts(Figures):
    """These are the counts of one rung's tries, by how they ended."""

    landed: int = 0
    too_easy: int = 0
    too_hard: int = 0
    only_longer: int = 0
    not_made: int = 0
    """The tries in which a model's rewrite failed its checks, or its samples could not be had."""


class Fresh(Figures):
    """This is a check of the chosen rewrites on fresh samples, which had no part in choosing them.

    Of some `problems` that were too easy, the `revived` are those whose rewrite is in the range on those samples.
    """

    problems: int
    revived: int
    share: float
    interval: tuple[float, float]


class Aim(Figures):
    """These are the figures of a search for rewrites whose pass rates are in the target range."""

    too_easy: int
    left_alone: int
    unmeasured: int
    landed: int
    landed_in_two_tries: int
    without_a_rewrite: int
    tries: int
    parents_rollouts: int
    rewrites_rollouts: int
    rungs: dict[str, RungCounts]
    fresh: Fresh | None

    @property
    def rollouts_for_each(self) -> float | None:
        """Return the rollouts of the whole search for each problem that it revived."""
        revived = self.fresh.share * self.too_easy if self.fresh else self.landed
        return (self.parents_rollouts + self.rewrites_rollouts) / revived if revived else None


class TrialRewrite(Figures):
    aspect: str
    question: str
    verdict: str
    """The rewrite's preservation if it was kept, or else the reason that it was dropped."""
    detail: str
    is_kept: bool


class TrialProblem(Figures):
    question: str
    answer: str
    rewrites: list[TrialRewrite]


class Trial(Figures):
    problems: list[TrialProblem]
    out_of: int
    """The number of problems that a whole run would take on."""


def aim_headline(aim: Aim) -> str:
    easy = counted(aim.too_easy, "problem")
    line = f"found {easy} too easy, and a harder rewrite in the target range for {aim.landed:,}."
    if aim.fresh and aim.fresh.problems == aim.too_easy:
        return f"{line} Fresh rollouts confirm {aim.fresh.revived:,}."
    if aim.fresh:
        return f"{line} Fresh rollouts confirm it for {aim.fresh.share:.0%} of the easy ones."
    return line


def aim_summary(aim: Aim) -> Iterator[str | Table]:
    yield (
        f"{aim.too_easy:,} problems were too easy and {aim.left_alone:,} were left alone. {aim.landed:,} got a rewrite "
        f"that landed in the range, {aim.landed_in_two_tries:,} of them within two tries."
    )
    if aim.without_a_rewrite:
        yield f"{aim.without_a_rewrite:,} of the easy problems had no rewrite to try."
    if aim.unmeasured:
        yield f"the policy's samples could not be had for {aim.unmeasured:,} problems."
    if fresh := aim.fresh:
        low, high = fresh.interval
        yield (
            f"on fresh samples, {fresh.revived:,} of {fresh.problems:,} easy problems are revived: {fresh.share:.0%} "
            f"(95% interval {low:.0%} to {high:.0%})."
        )
    if aim.rollouts_for_each:
        yield f"the search took {aim.rollouts_for_each:,.0f} rollouts for each revived problem, with the parents' own."
    if aim.rungs:
        rows = [[name, *(f"{count:,}" for _, count in counts)] for name, counts in aim.rungs.items()]
        yield Table(["rung", *(name.replace("_", " ") for name in RungCounts.model_fields)], rows)


def trial_summary(trial: Trial, manifest: "Manifest") -> Iterator[str]:
    for number, problem in enumerate(trial.problems, 1):
        lines = [f"trial problem {number}, whose answer is {problem.answer}:", _indented(problem.question, 4)]
        for each in problem.rewrites:
            outcome = "kept" if each.is_kept else "dropped"
            lines.append(f"  {each.aspect}, {outcome} as {each.verdict}: {each.detail}")
            lines.append(_indented(each.question, 4))
        yield "\n".join([*lines, "" if problem.rewrites else "  It has no rewrite.\n"])
    kept = sum(each.is_kept for problem in trial.problems for each in problem.rewrites)
    scale = trial.out_of / max(len(trial.problems), 1)
    used = manifest.tokens.bought + manifest.tokens.reused
    tokens = used.prompt + used.completion
    bought = manifest.tokens.bought.prompt + manifest.tokens.bought.completion

    def cost(times: float) -> str:
        dollars = f" (${manifest.cost * tokens / bought * times:,.4f})" if manifest.cost and bought else ""
        return f"{tokens * times:,.0f} tokens{dollars}"

    price = f"at {cost(1 / kept)} each" if kept else f"for {cost(1)}"
    yield f"the trial kept {kept:,} rewrites, {price}."
    yield (
        f"all {trial.out_of:,} problems would give about {kept * scale:,.0f} rewrites, for {cost(scale)}. To make "
        "them, run this again without --trial."
    )


def _indented(text: str, spaces: int) -> str:
    return "\n".join(" " * spaces + line for line in text.splitlines() if line.strip())
