"""The declaration of `train`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hardset.curate.settings import StageSettings
from hardset.curate.stage import OutputLayout, OwnRollouts, Section, Stage, Suggestion, counted
from hardset.data.figures import Figures, StageFigures
from hardset.errors import HardsetError, require_extra
from hardset.train.settings import TrainSettings

if TYPE_CHECKING:
    from hardset.curate.source import Source
    from hardset.data.manifest import Manifest
    from hardset.data.step import Step


_SHORT_PROMPT, _LONG_PROMPT = 128, 1024
_MEANS = {
    "reward": "mean reward {:.2f}",
    "guided_reward": "on guided rows {:.2f}",
    "live_groups": "live groups {:.0%}",
    "entropy": "entropy {:.2f}",
    "truncated": "cut off {:.0%}",
    "looping": "looping {:.0%}",
    "vllm_weight": "weight left by the correction for vLLM {:.2f}",
}


class SftFold(Figures):
    fold: int
    examples: int
    taught: int
    steps: int
    loss: float | None


class TrainedPhase(Figures):
    """These are the figures of one phase. From `reward` on, each is a mean over the phase's steps."""

    phase: int
    rows: int
    steps: int
    rollouts: int
    tokens: int
    reward: float | None
    guided_reward: float | None
    live_groups: float | None
    entropy: float | None
    truncated: float | None
    looping: float | None
    vllm_weight: float | None = None


class Reranking(Figures):
    after: int
    """The phase whose problems were ranked again."""
    problems: int
    from_training: int
    sampled: int
    replaced: int
    """How many of the next phase's problems changed."""


class TrainFigures(StageFigures):
    """These are the figures of training. They are unset if no row could be trained on."""

    sft: list[SftFold] | None = None
    training: list[TrainedPhase] | None = None
    reranked: list[Reranking] | None = None
    steps_run: int | None = None
    """The number of steps taken by this run of the stage. Phases that were done already add none."""
    checkpoint: str | None = None


class Train(Stage[TrainSettings, TrainFigures]):
    name = "train"
    description = "Train with GRPO or one of its successors, phase by phase."
    function = "hardset.train.phases:train"
    settings = TrainSettings
    figures = TrainFigures
    main_settings: tuple[str, ...] = ("model", "algorithm", "selection", "steps", "prompts_per_step", "group_size")
    main_settings += ("learning_rate", "batch_size", "max_tokens")
    needs_model = True
    gives_rows = False
    trains = True

    def check_machine(self, settings: TrainSettings, out: Path, otherwise: str) -> None:
        require_extra("train", "training", otherwise)
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        from hardset.train.checks import check, check_inputs_are_safe

        try:
            check(settings)
        except HardsetError as error:
            raise HardsetError(f"train: {error}{otherwise}") from error
        check_inputs_are_safe(out, model=settings.model, sft_input=settings.sft_input)

    def check_memory(self, settings: TrainSettings, earlier: Sequence[StageSettings], out: Path | None) -> str | None:
        from hardset.rollout.identity import locate
        from hardset.train.checkpoints import FINAL
        from hardset.train.config import grpo_values
        from hardset.train.memory.estimate import Work
        from hardset.train.memory.fitting import check_fit
        from hardset.train.schedule import phases_of_a_recipe

        phases = phases_of_a_recipe(settings, earlier)
        for phase in phases:
            grpo_values(phase)  # it fails if the processes cannot share the phase's batch
        if out and (out / FINAL).exists():  # it may have nothing left to do
            return None
        # The prompts are not known yet, and each phase is checked again with its own. Short replies suggest short ones.
        prompt_tokens = min(max(settings.max_tokens, _SHORT_PROMPT), _LONG_PROMPT)
        warm_up = [Work(settings, is_sft=True, prompt_tokens=prompt_tokens)] if settings.sft_epochs else []
        return check_fit(locate(settings), [*warm_up, *(Work(each, prompt_tokens=prompt_tokens) for each in phases)])

    def output_layout(self, source: "Source", settings: TrainSettings, model_folders: Sequence[str]) -> OutputLayout:
        from hardset.data.folder import ARENA
        from hardset.train.checkpoints import FINAL

        return OutputLayout(files=[FINAL, ARENA, *model_folders], stale_folders=[ARENA])

    def trained_model(self, folder: Path, figures: TrainFigures) -> Path | None:
        return folder / figures.checkpoint if figures.checkpoint else None

    def own_rollouts(self, source: "Source", settings: TrainSettings, before: "Manifest | None") -> list[OwnRollouts]:
        from hardset.train.schedule import phase_settings

        last_phase = max((problem.phase or 0 for problem in source.problems()), default=0)
        phases = (phase_settings(settings, before, phase) for phase in range(last_phase + 1))
        return [OwnRollouts(own.steps[0] * own.group_size[0] * own.prompts_per_step, own.max_tokens) for own in phases]

    def summary(self, manifest: "Manifest", figures: TrainFigures) -> Iterator[str]:
        for fold in figures.sft or ():
            yield f"SFT, fold {fold.fold}: taught {fold.taught:,} of {fold.examples:,} examples, steps {fold.steps:,}"
        rankings = {each.after: each for each in figures.reranked or ()}
        for phase in figures.training or ():
            values = {name: getattr(phase, name) for name in _MEANS}
            means = (_MEANS[name].format(value) for name, value in values.items() if value is not None)
            yield f"phase {phase.phase}: rows {phase.rows:,}, steps {phase.steps:,}, {', '.join(means)}"
            if ranking := rankings.get(phase.phase):
                yield (
                    f"ranked its {ranking.problems:,} problems again, on {ranking.from_training:,} training rollouts "
                    f"and {ranking.sampled:,} more; {ranking.replaced:,} of the next phase's changed"
                )
        if figures.steps_run == 0:
            yield "nothing to do: every phase was already done."
        if manifest.history and not manifest.history[-1].rows_by_split():
            yield "no row is held out, so eval on this set would score the training rows. See curate --validation."

    def headline(self, manifest: "Manifest", figures: TrainFigures) -> Iterator[str]:
        phases = [phase for phase in figures.training or () if phase.live_groups is not None]
        if phases:
            steps, tokens = sum(each.steps for each in phases), sum(each.tokens for each in phases)
            live = sum((each.live_groups or 0) * each.steps for each in phases) / steps
            yield f"took {counted(steps, 'step')} and generated {tokens:,} tokens. {live:.0%} of its groups were live."
        else:
            yield from self.summary(manifest, figures)
        if phases and figures.steps_run == 0:
            yield "had nothing to do this time, as every phase was already done."

    def result(self, manifest: "Manifest", figures: TrainFigures) -> list[str]:
        return [f"Training {next(self.headline(manifest, figures))}"] if figures.training else []

    def places(self, folder: Path, manifest: "Manifest") -> Mapping[str, Path]:
        model = self.trained_model(folder, TrainFigures.of(manifest))
        return {"Model": model} if model else {}

    def suggestion(self, folder: Path, manifest: "Manifest") -> Suggestion:
        """Suggest comparing the trained model with the one that it began as."""
        options = {
            "grader": manifest.settings["grader"],
            "model": self.trained_model(folder, TrainFigures.of(manifest)),
            "baseline_model": manifest.settings["model"],
            "max_tokens": manifest.settings["max_tokens"],
        }
        return Suggestion("eval", Path(manifest.input.name), options)

    def report(self, step: "Step", figures: TrainFigures) -> Iterator[Section]:
        from hardset.train.curves import curves
        from hardset.train.learnt import learnt

        folds, phases = [each.fold for each in figures.sft or ()], [each.phase for each in figures.training or ()]
        found = curves(step.folder, folds, phases) if step.folder else []
        yield Section("Training", "train/stages/training.html.jinja", {"curves": found})
        if step.folder and (changes := learnt(step, phases)):
            yield Section("What was learnt", "train/stages/learnt.html.jinja", {"found": changes})


TRAIN = Train()
