"""The declaration of `augment`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hardset.augment.settings import AugmentSettings
from hardset.augment.stages.aim import aim_headline, aim_summary, trial_summary
from hardset.augment.stages.rewrites import IN_THE_CARD, IN_THE_REPORT, REWRITE_SAMPLES, RewriteFigures, summary_of
from hardset.curate.stage import (
    Advice,
    Inherited,
    OutputLayout,
    Section,
    Stage,
    Suggestion,
    Table,
    tallied,
    where_dropped,
)
from hardset.curate.stages.doubtful import (
    WITH_DOUBTFUL,
    doubtful_advice,
    doubtful_report,
    doubtful_summary,
    where_doubtful,
)
from hardset.errors import HardsetError
from hardset.rollout.settings import Endpoint, Generation, Prompting, Sampling, Solving, inherit
from hardset.verify.settings import Grading

if TYPE_CHECKING:
    from hardset.curate.source import Source
    from hardset.data.manifest import Manifest
    from hardset.data.step import Step


_OF_THE_POLICYS_MODEL = (*Endpoint.model_fields, *Grading.model_fields, "seed")
_OF_SOLVING = (*Sampling.model_fields, *Prompting.model_fields)


class Augment(Stage[AugmentSettings, RewriteFigures]):
    name = "augment"
    description = "Add harder rewrites that keep the answer."
    function = "hardset.augment.rewrite:augment"
    settings = AugmentSettings
    figures = RewriteFigures
    main_settings = ("aspects", "target", "model", "base_url", "policy.model", "trial")
    headline_has_reasons = False
    model_is_policy = False
    next_command = "measure"
    row_samples = REWRITE_SAMPLES

    def parse(self, own: Mapping[str, Any], inherited: Inherited, where: str = "") -> AugmentSettings:
        """Return the settings, with defaults for the reformulator, the checker and the policy.

        Rewriting is another job than solving, so the reformulator takes the policy's model but not its sampling.
        """
        policy = inherited.policy
        values = inherit({key: policy[key] for key in _OF_THE_POLICYS_MODEL if key in policy}, own)
        solving = {key: policy[key] for key in _OF_SOLVING if key in policy}
        checker, compared = values.get("checker", {}), values.get("policy", {})
        if isinstance(compared, Mapping):
            if inherited.measured is not None:
                # In full, so that the policy takes nothing from the reformulator, its server least of all.
                compared = inherit(Solving.parse(Solving.pick(inherited.measured), "policy.").model_dump(), compared)
            values["policy"] = solving | dict(compared)
        if isinstance(checker, Mapping) and checker.get("model", values.get("model")) == policy.get("model"):
            # Checking with the policy's own prompt and sampling buys samples that `measure` then reuses.
            values["checker"] = solving | dict(checker)
        return AugmentSettings.parse(values, where)

    def check(self, settings: AugmentSettings) -> None:
        if settings.needs_reformulator and not settings.model:
            raise HardsetError("augment needs a model; pass --model, or --aspects certified, which needs none")
        if (settings.compare or settings.keep_harder or settings.target) and not settings.policy.model:
            raise HardsetError(
                "target, compare and keep_harder need a policy; pass --policy-model, or set policy.model in a recipe"
            )

    def models(self, settings: AugmentSettings) -> list[Generation]:
        policy: list[Generation] = [settings.policy] if settings.policy.model else []
        return policy + (super().models(settings) if settings.needs_reformulator else [])

    def for_a_sample(self, settings: AugmentSettings, scale: float) -> AugmentSettings:
        sizes = {"compare": settings.compare, "trial": settings.trial}
        shrunk = {key: max(round(size / scale), 1) for key, size in sizes.items() if size}
        return settings.model_copy(update=sizes | shrunk)

    def output_layout(self, source: "Source", settings: AugmentSettings, model_folders: Sequence[str]) -> OutputLayout:
        return WITH_DOUBTFUL

    def summary(self, manifest: "Manifest", figures: RewriteFigures) -> Iterator[str | Table]:
        yield from (*doubtful_summary(figures), *summary_of(figures))
        if figures.aim:
            yield from aim_summary(figures.aim)
        if figures.trial:
            yield from trial_summary(figures.trial, manifest)

    def headline(self, manifest: "Manifest", figures: RewriteFigures) -> Iterator[str]:
        if figures.trial:
            yield from trial_summary(figures.trial, manifest)
        elif figures.aim:
            yield aim_headline(figures.aim)
        else:
            yield from tallied("rewrites kept", {aspect: made.kept for aspect, made in figures.rewrites.items()})

    def advice(self, folder: Path, manifest: "Manifest", figures: RewriteFigures) -> Iterator[Advice]:
        return doubtful_advice(folder, figures)

    def suggestion(self, folder: Path, manifest: "Manifest") -> Suggestion | None:
        return None if manifest.settings.get("trial") else super().suggestion(folder, manifest)

    def places(self, folder: Path, manifest: "Manifest") -> Mapping[str, Path]:
        return where_dropped(folder, manifest) | where_doubtful(folder, manifest)

    def card(self, manifest: "Manifest", figures: RewriteFigures, rows_folder: str | None) -> Iterator[Section]:
        yield IN_THE_CARD
        if figures.hardness:
            yield Section(IN_THE_CARD.title, "augment/stages/hardness.md.jinja")
        if figures.aim:
            yield Section(IN_THE_CARD.title, "augment/stages/aim.md.jinja")

    def report(self, step: "Step", figures: RewriteFigures) -> Iterator[Section]:
        yield IN_THE_REPORT
        if figures.aim:
            yield Section(IN_THE_REPORT.title, "augment/stages/aim.html.jinja")
        yield from doubtful_report(step, figures)


AUGMENT = Augment()
