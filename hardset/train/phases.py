"""The train stage: SFT if asked for, the broad stage, and then each hard-focus phase."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache, partial

from hardset.curate.source import Source
from hardset.data.folder import Output
from hardset.data.problem import Problem, Row
from hardset.difficulty.priors.ranking import RankingPriors
from hardset.errors import HardsetError, RowError
from hardset.progress import counted
from hardset.rollout.engines.encoder import Encoder
from hardset.rollout.images import attach
from hardset.rollout.prompts import Messages, messages_for
from hardset.rollout.session import Session
from hardset.tasks.grader import unusable
from hardset.train import health
from hardset.train.checkpoints import FINAL, Record, counts_over
from hardset.train.checks import check
from hardset.train.config import grpo_values
from hardset.train.launch import JobChain
from hardset.train.learnt import with_training_counts
from hardset.train.phase_members import PhaseMembers
from hardset.train.rows import write_rows
from hardset.train.schedule import phase_settings
from hardset.train.settings import TrainSettings
from hardset.train.stages.train import TrainedPhase, TrainFigures
from hardset.train.warmup import warm_up

_MEANS = {
    "reward": "accuracy/unguided",
    "guided_reward": "accuracy/guided",
    "live_groups": "live_groups",
    "entropy": "entropy",
    "truncated": "completions/clipped_ratio",
    "looping": "completions/looping_ratio",
    "vllm_weight": health.VLLM_WEIGHT,
}


def train(source: Source, out: Output, session: Session, settings: TrainSettings) -> TrainFigures:
    """Train through SFT and each phase in turn, and write the rows with their counts from training."""
    chain = JobChain(check(settings), out.folder, session)
    encoder = Encoder(chain.model, settings.trusts_code)
    of_phase = cache(partial(phase_settings, settings, source.manifest))
    priors = RankingPriors.of(source, settings.prior, policy_key=None) if settings.rerank_rollouts else None
    members = PhaseMembers(out.scratch, session.grader, priors)
    longest = 0

    def admitted() -> Iterator[tuple[Problem, Messages, None]]:
        nonlocal longest
        last = max((problem.phase or 0 for problem in source.problems()), default=0)
        for problem, fault in counted("train (reading)", source, source.count):
            prompt = messages_for(problem, settings.templates)
            try:
                fault = fault or unusable(problem, session.grader)
                if not fault:
                    length = _prompt_length(problem, prompt, encoder, of_phase, _reach(problem, last, settings))
            except RowError as error:
                fault = error
            members.stored_rows.append(Row(problem, fault))
            if not (fault or problem.is_held_out):
                members.add(problem, prompt)
                longest = max(longest, length)
                yield problem, prompt, None

    figures = TrainFigures()
    with closing(members.stored_rows):
        rows = out.scratch / "rows.arrow"
        write_rows(rows, admitted())
        if members.last_phase >= 0:
            planned = [phase for phase in range(members.last_phase + 1) if of_phase(phase).steps[0]]
            if not (planned or settings.sft_epochs):
                raise HardsetError("steps is 0 for every phase that the input has, so there is nothing to train")
            for phase in planned:
                grpo_values(of_phase(phase))  # so that a batch that cannot be shared stops the run before it starts
            if settings.sft_epochs:
                figures.sft = warm_up(source, out, chain, encoder, session.grader, settings)
            figures.training, figures.reranked = [], []
            for phase, coming in zip(planned, [*planned[1:], None], strict=False):
                room = min(longest, encoder.context - of_phase(phase).max_tokens) if encoder.context else longest
                selector = None
                if settings.selection == "adaptive":
                    group_size = of_phase(phase).group_size[0]
                    selector = members.selector(phase, counts_over(chain.records), group_size, settings.seed)
                record = chain.train(f"phase-{phase}", rows, members.of(phase), room, of_phase(phase), selector)
                figures.training.append(_trained_phase(phase, record))
                out.notes.extend(_warnings(phase, record))
                if coming and settings.rerank_rollouts and phase >= settings.rerank_from:
                    policy, cap = chain.policy(of_phase(phase)), settings.rerank_rollouts
                    figures.reranked.append(members.rerank(phase, coming, policy, record.recent, cap, settings.seed))
            chain.checkpoints.conclude([record.name for record in chain.records])
            figures.steps_run, figures.checkpoint = chain.steps_run, FINAL
        elif any(not fault for _, fault in members.rows()):
            raise HardsetError("every usable row of the input is held out for validation, so there is nothing to train")
        trained = counts_over(chain.records)
        for problem, fault in members.rows():
            if own := trained.get(problem.id):
                problem = with_training_counts(problem, own, chain.records[-1].fingerprint)
            out.put(problem, fault)
    return figures


def _reach(problem: Problem, last: int, settings: TrainSettings) -> int:
    """Return the last phase that a problem may come to be in."""
    own = problem.phase or 0
    return last if settings.rerank_rollouts and own >= settings.rerank_from else own


def _prompt_length(
    problem: Problem, prompt: Messages, encoder: Encoder, of_phase: Callable[[int], TrainSettings], last: int
) -> int:
    """Return the tokens of a prompt. Raises RowError if it does not fit the context, which TRL does not check."""
    settings = max(map(of_phase, range(last + 1)), key=lambda own: own.max_tokens)
    tokens, _ = encoder.encode(attach(prompt, problem.images), settings)
    length = len(tokens)
    if encoder.context and length + settings.max_tokens > encoder.context:
        sizes = f"{length} prompt tokens and max_tokens={settings.max_tokens}"
        raise RowError("prompt_too_long", f"{sizes} do not fit the context of {encoder.context}")
    return length


def _trained_phase(phase: int, record: Record) -> TrainedPhase:
    tokens = round(record.rollouts * record.mean_length())
    means = {name: record.mean(key) for name, key in _MEANS.items()}
    return TrainedPhase(
        phase=phase, rows=record.rows, steps=record.steps, rollouts=record.rollouts, tokens=tokens, **means
    )


def _warnings(phase: int, record: Record) -> list[str]:
    steps = [step for step in record.log if "live_groups" in step]
    return [f"Warning, phase {phase}: {text}" for _, text in health.concerns(steps)] if steps else []
