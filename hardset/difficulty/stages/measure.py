"""The declaration of `measure`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from hardset.curate.stage import Advice, Inherited, Section, Stage, Suggestion, beside, tallied
from hardset.data.figures import LEFT_OUT, NESTED, SAME_IN_EACH, Count, Figures, StageFigures, Tallies, mean_over
from hardset.difficulty.settings import MeasureSettings
from hardset.difficulty.stages.advice import advice_on_bands, can_be_guided
from hardset.rollout.settings import PolicySettings
from hardset.rollout.streams import SELECT

if TYPE_CHECKING:
    from hardset.data.manifest import Manifest
    from hardset.data.step import Step

_MANY_CUT_OFF = 0.1


class LiveGroups(Figures):
    """These are the shares of GRPO's groups that will be live, before and after the range of pass rates is applied."""

    group_size: Annotated[int, SAME_IN_EACH]
    before: Annotated[float | None, mean_over("input")]
    after: Annotated[float | None, mean_over("kept")]


class PredictorScores(Figures):
    """These are the predictor's scores on held-out families, beside those of a constant prediction."""

    rows: int
    error: float
    accuracy: float
    constant_error: float
    constant_accuracy: float


class PriorFigures(Figures):
    names: Annotated[list[str], SAME_IN_EACH]
    calibration_rows: Annotated[int, SAME_IN_EACH]
    helps: Annotated[bool, SAME_IN_EACH]
    """Whether the priors tell problems apart.

    If not, any saving is from knowing the set's own spread of pass rates.
    """
    rollouts_without: Count
    """The number of rollouts that the same problems are expected to take with no prior."""


class ExpectedAccuracy(Figures):
    """These figures compare the outcomes with those that the full count for every problem would give."""

    agreement: Annotated[float, mean_over("input")]
    recall: Annotated[float | None, mean_over("kept")]
    """The share of the problems in the range that are kept."""


class MeasureFigures(StageFigures):
    doubts: Tallies
    live_groups: Annotated[LiveGroups, NESTED]
    mean_reward: Annotated[float | None, mean_over("kept")] = None
    """The mean reward of the kept problems. It is set if the grader is the user's."""
    predictor: Annotated[PredictorScores | None, LEFT_OUT] = None
    prior: Annotated[PriorFigures | None, NESTED] = None
    expected: Annotated[ExpectedAccuracy | None, NESTED] = None
    """The outcomes' expected accuracy. It is set if there is a prior, or only the range is settled."""

    def on_stopping(self) -> Iterator[str]:
        """Say how much the priors helped, and how accurate the outcomes are expected to be."""
        if self.prior and self.rollouts:
            yield (
                f"prior {', '.join(self.prior.names)}: sampled {self.rollouts.used:,} rollouts, where about "
                f"{self.prior.rollouts_without:,} would be needed without it. That includes the "
                f"{self.prior.calibration_rows:,} problems that were measured in full to learn from"
            )
            if not self.prior.helps:
                yield "the prior says next to nothing of this policy; any saving is from knowing the set's own spread"
        if self.expected:
            recall = self.expected.recall
            kept = "" if recall is None else f", and {recall:.1%} of the problems in the range to be kept"
            yield f"expect {self.expected.agreement:.1%} of the outcomes to agree with the full count's{kept}"


class Measure(Stage[MeasureSettings, MeasureFigures]):
    name = "measure"
    description = "Find each problem's pass rate and band."
    function = "hardset.difficulty.measure:measure"
    settings = MeasureSettings
    figures = MeasureFigures
    main_settings: tuple[str, ...] = (
        "model",
        "base_url",
        "rollouts",
        "max_tokens",
        "temperature",
        "min_pass_rate",
        "max_pass_rate",
    )
    main_settings += ("prior", "budget_dollars")
    needs_model = True
    stream = SELECT
    # The later stages take these settings too, or they would measure everything again.
    changes_policy = (*PolicySettings.model_fields, "rollouts", "fixed", "confidence", "band_edges", "store", "prior")

    def parse(self, own: Mapping[str, Any], inherited: Inherited, where: str = "") -> MeasureSettings:
        """Return the settings without the prior of the stage before, so that its own command explains its decisions."""
        policy = {key: value for key, value in inherited.policy.items() if key != "prior"}
        return super().parse(own, inherited._replace(policy=policy), where)

    def is_a_finding(self, reasons: Collection[str]) -> bool:
        return "too_easy" in reasons or "too_hard" in reasons

    def for_a_sample(self, settings: MeasureSettings, scale: float) -> MeasureSettings:
        sample = settings.sample
        if sample:
            sample = max(round(sample / scale), 20)
        return settings.model_copy(update={"sample": sample})

    def summary(self, manifest: "Manifest", figures: MeasureFigures) -> Iterator[str]:
        yield from tallied("bands", figures.bands)
        if figures.mean_reward is not None:
            yield f"mean reward: {figures.mean_reward:.3f}"
        yield from figures.on_stopping()
        if found := figures.predictor:
            yield (
                f"predictor, on held-out families: pass rate off by {found.error:.3f} (a constant: "
                f"{found.constant_error:.3f}), band right in {found.accuracy:.0%} ({found.constant_accuracy:.0%})"
            )

    def headline(self, manifest: "Manifest", figures: MeasureFigures) -> list[str]:
        lines = tallied("bands", figures.bands)
        if figures.mean_reward is not None:
            lines.append(f"mean reward: {figures.mean_reward:.3f}")
        return lines

    def advice(self, folder: Path, manifest: "Manifest", figures: MeasureFigures) -> Iterator[Advice]:
        counts, limit = figures.rollouts, manifest.settings["max_tokens"]
        if counts and counts.truncated and counts.truncated >= _MANY_CUT_OFF * counts.used:
            text = (
                f"{counts.truncated:,} of the rollouts were cut off at {limit:,} tokens and count as wrong, so "
                "problems look harder than they are."
            )
            rows = folder if manifest.input.mixed else Path(manifest.input.name)
            again = Suggestion(
                self.name, rows, out=beside(folder, "longer"), changes={"max_tokens": 2 * limit}, repeats=True
            )
            yield Advice("attention", text, again)
        yield from advice_on_bands(folder, manifest, figures)

    def suggestion(self, folder: Path, manifest: "Manifest") -> Suggestion:
        has_unsolved = (MeasureFigures.of(manifest).bands or {}).get("unsolved")
        return Suggestion("prefix" if has_unsolved and can_be_guided(folder, manifest) else "export", folder)

    def card(self, manifest: "Manifest", figures: MeasureFigures, rows_folder: str | None) -> Iterator[Section]:
        if figures.mean_reward is not None:
            yield Section("Difficulty", "difficulty/stages/mean_reward.md.jinja", replaces_earlier=True)
        if figures.expected:
            yield Section("Difficulty", "difficulty/stages/stopping.md.jinja", replaces_earlier=True)

    def report(self, step: "Step", figures: MeasureFigures) -> Iterator[Section]:
        yield from pass_rates(step, figures.mean_reward, list(figures.on_stopping()))
        yield from compared_with_others(step)


MEASURE = Measure()


def pass_rates(step: "Step", mean_reward: float | None = None, remarks: Sequence[str] = ()) -> Iterator[Section]:
    """Give the report a histogram of the step's rows, if they are at hand."""
    from hardset.difficulty.histogram import histogram

    if step.folder and step.manifest.policy:
        values = {"bins": histogram(step), "mean_reward": mean_reward, "remarks": remarks}
        yield Section("Pass rates", "difficulty/stages/pass_rates.html.jinja", values)


def compared_with_others(step: "Step") -> Iterator[Section]:
    """Give the report the step's model beside those that measured its rows before, problem by problem."""
    from hardset.difficulty.two_models import comparisons

    for comparison in comparisons(step):
        yield Section("Two models", "difficulty/stages/two_models.html.jinja", {"found": comparison})
