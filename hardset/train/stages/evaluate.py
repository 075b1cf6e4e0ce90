"""The declaration of `eval`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hardset.curate.stage import AnyStage, Inherited, RowSample, Section, Stage, Table, counted
from hardset.data.figures import Figures, StageFigures
from hardset.errors import HardsetError
from hardset.rollout.settings import Endpoint, Generation
from hardset.rollout.streams import EVAL
from hardset.train.settings import EVAL_SAMPLING_SETTINGS, EvalSettings

if TYPE_CHECKING:
    import pyarrow as pa

    from hardset.curate.source import Source
    from hardset.data.manifest import Manifest
    from hardset.data.step import Step

_MOST_IN_A_HEADLINE = 3


class Estimate(Figures):
    """An Estimate is a mean with its 95% interval."""

    mean: float
    low: float
    high: float

    def shown(self, form: str, factor: float = 1) -> str:
        """Return "mean (low to high)", with each number multiplied by `factor` and formatted by `form`."""
        mean, low, high = (form.format(factor * value) for value in (self.mean, self.low, self.high))
        return f"{mean} ({low} to {high})"


class Score(Figures):
    """A Score holds the results on one benchmark.

    Each model has an estimate for each pass@k, and for `mean_reward` if the grader is the user's. The numbers
    `truncated` and `tokens` are per rollout.
    """

    benchmark: str
    problems: int
    rollouts: int
    model: dict[str, Estimate | float]
    baseline: dict[str, Estimate | float] | None = None
    change: dict[str, Estimate | float] | None = None

    def estimates(self) -> dict[str, dict[str, Estimate]]:
        """Return the estimates by role: the model's and, if there is a baseline, the baseline's and the change's."""
        roles = {"model": self.model, "baseline": self.baseline, "change": self.change}
        return {
            role: {name: value for name, value in found.items() if isinstance(value, Estimate)}
            for role, found in roles.items()
            if found
        }

    def in_words(self, is_named: bool, is_held_out: bool) -> str:
        accuracy = {role: estimates["pass@1"] for role, estimates in self.estimates().items()}
        problems = counted(self.problems, "held-out problem" if is_held_out else "problem")
        subject = f"accuracy on {self.benchmark} ({problems})" if is_named else f"accuracy on {problems}"
        model, change = accuracy["model"], accuracy.get("change")
        if change is None:
            return f"{subject} is {model.mean:.1%} (95% interval {model.low:.1%} to {model.high:.1%})."
        noise = ", which is within the noise" if change.low <= 0 <= change.high else ""
        return (
            f"{subject} went from {accuracy['baseline'].mean:.1%} to {model.mean:.1%}: {100 * change.mean:+.1f} points "
            f"(95% interval {100 * change.low:+.1f} to {100 * change.high:+.1f}){noise}."
        )


class EvalFigures(StageFigures):
    scores: list[Score]
    held_out: bool | None = None
    """True if every problem is of a validation split, and otherwise unset."""


class Evaluate(Stage[EvalSettings, EvalFigures]):
    name = "eval"
    description = "Score a model on benchmarks, or compare two."
    function = "hardset.train.evaluation:evaluate"
    settings = EvalSettings
    figures = EvalFigures
    main_settings = ("model", "base_url", "baseline.model", "rollouts", "max_tokens")
    needs_model = True
    scores_trained_model = True
    gives_rows = False
    stream = EVAL
    is_planned_on_a_sample = False
    row_samples = (RowSample("Evaluation", column="benchmark", most=3),)

    def parse(self, own: Mapping[str, Any], inherited: Inherited, where: str = "") -> EvalSettings:
        """Return the settings, with the policy's model but not its sampling.

        After training, the model is the trained one, in process, and the baseline is the one that it began as.
        """
        policy = inherited.policy if inherited.measured is None else inherited.measured
        policy = {key: value for key, value in policy.items() if key not in EVAL_SAMPLING_SETTINGS}
        if inherited.trained:
            if named := sorted(own.keys() & {"model", "base_url"}):
                raise HardsetError(f"eval.{named[0]}: after [train], eval scores the trained model; use eval.baseline")
            if Endpoint.parse(Endpoint.pick(policy)).is_remote:
                policy = {key: value for key, value in policy.items() if key not in Endpoint.model_fields}
            start = inherited.trained.model_dump(include={"model", "revision"})
            policy, own = policy | start, {"baseline": start, **own}
        return super().parse(own, Inherited(policy), where)

    def instead_of_refused(self, settings: EvalSettings, setting: str) -> Mapping[str, float]:
        """Return 1 for the temperature and top_p that the user did not choose, if the server refuses one of those.

        OpenAI's reasoning models take no temperature or top_p but 1.
        """
        not_chosen = {name: 1.0 for name in ("temperature", "top_p") if name not in settings.model_fields_set}
        return not_chosen if setting in not_chosen else {}

    def models(self, settings: EvalSettings) -> list[Generation]:
        return [each for each in (settings, settings.of_the_baseline()) if each.model]

    def open_input(self, name: str, settings: EvalSettings, stages: Mapping[str, AnyStage]) -> "Source":
        from hardset.curate.suite import Suite

        return Suite(name, settings, stages)

    def added_columns(self) -> Sequence["pa.Field"]:
        import pyarrow as pa

        return pa.field("benchmark", pa.string()), pa.field("baseline_successes", pa.int64())

    def summary(self, manifest: "Manifest", figures: EvalFigures) -> Iterator[Table]:
        if figures.scores:
            header = ["benchmark", "", "samples", "accuracy, % (95% interval)", "pass@k", "cut off"]
            if "mean_reward" in figures.scores[0].model:
                header.append("mean reward")
            yield Table(header, [row for score in figures.scores for row in _summary_rows(score)], labels=2)

    def headline(self, manifest: "Manifest", figures: EvalFigures) -> list[str]:
        """Give each benchmark's score or, if there are many, only their mean."""
        shown = figures.scores if len(figures.scores) <= _MOST_IN_A_HEADLINE else figures.scores[-1:]
        return [score.in_words(is_named=len(figures.scores) > 1, is_held_out=bool(figures.held_out)) for score in shown]

    def result(self, manifest: "Manifest", figures: EvalFigures) -> list[str]:
        return [line[0].upper() + line[1:] for line in self.headline(manifest, figures)]

    def places(self, folder: Path, manifest: "Manifest") -> Mapping[str, Path]:
        from hardset.data.manifest import MANIFEST

        return {"Scores": folder / MANIFEST}

    def report(self, step: "Step", figures: EvalFigures) -> Iterator[Section]:
        if figures.scores:
            yield Section("Scores", "train/stages/scores.html.jinja")


EVALUATE = Evaluate()


def _summary_rows(score: Score) -> Iterator[list[str]]:
    """Yield a table row for each role. Of pass@k it shows the largest k; the manifest has all."""
    benchmark = score.benchmark
    samples = "" if benchmark == "mean" else f"{score.problems:,} x {score.rollouts}"
    for role, estimates in score.estimates().items():
        sign = "+" if role == "change" else ""
        largest = [name for name in estimates if name.startswith("pass@")][-1]
        cut_off = getattr(score, role).get("truncated")
        row = [
            *(benchmark, role, samples),
            estimates["pass@1"].shown(f"{{:{sign}.1f}}", factor=100),
            f"{100 * estimates[largest].mean:{sign}.1f} ({largest.removeprefix('pass')})",
            "" if cut_off is None else f"{cut_off:.0%}",
        ]
        if "mean_reward" in estimates:
            row.append(estimates["mean_reward"].shown(f"{{:{sign}.3f}}"))
        yield row
        benchmark = samples = ""  # only a benchmark's first row shows these
