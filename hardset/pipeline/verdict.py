"""What a run comes to: whether the set suits the model, what it cost and saved, and what is worth doing next.

The terminal's summary, its JSON and the report all show this one record, so each quantity has one value.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from hardset.curate.stage import counted, to_review
from hardset.data.figures import StageFigures
from hardset.data.manifest import Manifest, Tokens
from hardset.data.model_counts import short_name
from hardset.data.problem import MULTIPLE_CHOICE
from hardset.data.step import Step
from hardset.difficulty.bands import EDGES
from hardset.difficulty.standing import Standing, disputed_golds, doubts, is_reliable, standing
from hardset.pipeline.stages import stage_of
from hardset.pipeline.suggesting import as_a_command, next_command
from hardset.rollout.streams import IMPORTED, SELECT

Fit = Literal["good", "fair", "poor", "unknown"]
_GOOD, _FAIR = 0.6, 0.3
"""The least shares of live groups that earn those words."""
_USUAL_GROUP_SIZE = 8
_URGENCIES = ("attention", "gain", "next", "check")


class Action(NamedTuple):
    """An Action is a piece of advice, with its command written out."""

    urgency: str
    text: str
    command: str
    folder: Path
    """The folder of the stage that the action is about."""


class Saving(NamedTuple):
    """A Saving compares the rollouts that measuring used with the full count."""

    used: int
    fixed: int
    """The rollouts that the full count for every problem in every stage would have taken."""

    def in_words(self) -> str:
        if self.fixed == self.used:
            return f"Measuring took {self.used:,} rollouts, which is the full count for every problem."
        times = f", or {self.fixed / self.used:.1f} times as many" if self.fixed >= 1.05 * self.used else ""
        return (
            f"Measuring took {self.used:,} rollouts. The full count for every problem would be {self.fixed:,}{times}."
        )


class Verdict(NamedTuple):
    """A Verdict holds what a run comes to, and puts each part of that in words."""

    model: str | None
    group_size: int
    standing: Standing | None
    results: list[str]
    """What training and evaluation showed."""
    saving: Saving | None
    bought: Tokens
    reused: Tokens
    dollars: float | None
    doubts: Counter[str]
    disputed: int
    """The problems whose worked solution a reliable model keeps contradicting."""
    can_be_guessed: bool
    """Whether some of the rows are multiple choice."""
    actions: list[Action]
    """The things worth doing next, with the most urgent first."""

    @property
    def fit(self) -> Fit:
        if self.standing is None:
            return "unknown"
        if self.standing.now >= _GOOD:
            return "good"
        return "fair" if self.standing.now >= _FAIR else "poor"

    def on_the_fit(self) -> str:
        if self.standing is None:
            return "It is not yet known whether this set suits a model, as its training rows have no pass rates."
        if self.fit == "good":
            return f"This set is a good fit for {self.model}."
        rate = self.standing.mean_pass_rate
        hard_below, easy_above = EDGES
        if rate > easy_above:
            fault = "too easy"
        elif rate < hard_below:
            fault = "too hard"
        else:
            fault = "too easy or too hard"
        how_many = "many" if self.fit == "fair" else "most"
        return f"This set is a {self.fit} fit for {self.model}: {how_many} of its problems are {fault}."

    def on_live_groups(self) -> str | None:
        if self.standing is None:
            return None
        now, raw = f"{self.standing.now:.0%}", f"{self.standing.raw or 0:.0%}"
        against = "" if self.standing.raw is None or raw == now else f", against {raw} on the raw problems"
        share = f"Expect {now} of its groups of {self.group_size} to be live (to have rewards that differ){against}."
        return f"{share} In multiple choice, lucky guesses make groups live too." if self.can_be_guessed else share

    def on_the_cost(self) -> str:
        tokens = self.bought.prompt + self.bought.completion
        price = "" if self.dollars is None else f", for ${self.dollars:,.4f}"
        reused = f" The store supplied {self.reused.samples:,} more at no cost." if self.reused.samples else ""
        return f"The stages bought {counted(self.bought.samples, 'sample')} with {tokens:,} tokens{price}.{reused}"


def verdict_on(steps: Sequence[Step]) -> Verdict:
    """Judge the last rows that the steps made. The steps are in the order in which they ran."""
    manifests = [step.manifest for step in steps]
    latest = next((step for step in reversed(steps) if stage_of(step.manifest).gives_rows), None)
    policy = latest.manifest.policy if latest else None
    measuring = _measuring(latest, steps) if latest else []
    lineage = latest.manifest.lineage() if latest else manifests
    group_size = _group_size([*lineage, *(each for each in manifests if stage_of(each).trains)])
    actions = list(_actions(steps))
    in_doubt, disputed = Counter[str](), 0
    if measuring:
        first, last = measuring[0], measuring[-1]
        in_doubt, disputed = doubts(last), disputed_golds(last)
        if disputed and not is_reliable(first):
            disputed = 0
        actions += _on_golds(last, in_doubt["suspect_gold"], disputed)
    costs = [each.cost for each in manifests if each.cost is not None]
    return Verdict(
        model=short_name(policy.model) if policy else None,
        group_size=group_size,
        standing=standing(next(iter(measuring), None), latest, group_size) if latest and policy else None,
        results=list(_results(steps)),
        saving=saving_of(lineage),
        bought=sum((each.tokens.bought for each in manifests), Tokens()),
        reused=sum((each.tokens.reused for each in manifests), Tokens()),
        dollars=sum(costs) if costs else None,
        doubts=in_doubt,
        disputed=disputed,
        can_be_guessed=bool(latest and MULTIPLE_CHOICE in (StageFigures.of(latest.manifest).tasks or ())),
        actions=_most_urgent_first(actions),
    )


def has_measured(step: Step) -> bool:
    """Say whether the step measured or imported pass rates, and its folder is at hand."""
    return stage_of(step.manifest).stream in (SELECT, IMPORTED) and bool(step.manifest.policy and step.folder)


def saving_of(lineage: Sequence[Manifest]) -> Saving | None:
    """Add up the stages that led to some rows. They share samples, so only the sum is a saving."""
    of_each_stage = (StageFigures.of(each).rollouts for each in lineage)
    counts = [each for each in of_each_stage if each]
    used = sum(each.used for each in counts)
    return Saving(used, sum(each.fixed for each in counts)) if used else None


def _results(steps: Sequence[Step]) -> Iterator[str]:
    """Yield what training and evaluation showed. Where a stage ran more than once, each line names its folder."""
    runs = Counter(step.manifest.stage for step in steps)
    for step in steps:
        stage = stage_of(step.manifest)
        label = f"{step.name}: " if runs[step.manifest.stage] > 1 else ""
        yield from (label + line for line in stage.result(step.manifest, stage.figures.of(step.manifest)))


def _measuring(latest: Step, steps: Sequence[Step]) -> list[Step]:
    """Return the steps that led to the latest rows, and measured them with the policy that they now have."""
    policy, lineage = latest.manifest.policy, latest.manifest.lineage()
    return [
        step
        for step in steps
        if has_measured(step) and step.manifest.lineage()[-1] in lineage
        if step.manifest.has_policy(policy)
    ]


def _group_size(manifests: Sequence[Manifest]) -> int:
    """Return the group size of the last stage that names one. If it has one for each phase, return the first."""
    for manifest in reversed(manifests):
        if size := manifest.settings.get("group_size"):
            return int(size[0] if isinstance(size, list) else size)
    return _USUAL_GROUP_SIZE


def _on_golds(last: Step, suspects: int, disputed: int) -> Iterator[Action]:
    """Yield the advice to review golds, if the rollouts put some in doubt."""
    sentences = []
    if suspects:
        problems = counted(suspects, "problem")
        sentences.append(f"{problems} may have a wrong gold, as the rollouts agree on another answer.")
    if disputed:
        solutions = counted(disputed, "worked solution")
        sentences.append(f"The model keeps contradicting {solutions}, and an answer that it repeats is usually right.")
    if sentences and last.folder:
        command = as_a_command(to_review(last.folder, only="suspect_gold"), last.folder, last.manifest)
        yield Action("attention", " ".join(sentences), command, last.folder)


def _actions(steps: Sequence[Step]) -> Iterator[Action]:
    """Yield each stage's advice that no later stage has followed, and then the usual next command."""
    for place, step in enumerate(steps):
        stage, later = stage_of(step.manifest), {stage_of(each.manifest).name for each in steps[place + 1 :]}
        if step.folder is None or not step.manifest.counts.kept:
            continue
        for advice in stage.advice(step.folder, step.manifest, stage.figures.of(step.manifest)):
            if advice.suggestion.command not in later:
                command = as_a_command(advice.suggestion, step.folder, step.manifest)
                yield Action(advice.urgency, advice.text, command, step.folder)
    last = steps[-1]
    if last.folder and (going_on := next_command(last.folder, last.manifest)):
        yield Action("next", "Go on to the next step.", going_on, last.folder)


def _most_urgent_first(actions: Sequence[Action]) -> list[Action]:
    """Sort the actions by urgency, and keep only the first of those that have the same command."""
    by_command: dict[str, Action] = {}
    for action in sorted(actions, key=lambda each: _URGENCIES.index(each.urgency)):
        by_command.setdefault(action.command, action)
    return list(by_command.values())
