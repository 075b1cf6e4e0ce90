"""Supervised training before the phases, with DRIVE's arena: of each later fold, only what the model then fails."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

from hardset.curate.settings import Reading
from hardset.curate.source import Source
from hardset.data.digest import digest
from hardset.data.folder import ARENA, Output
from hardset.data.problem import Problem
from hardset.data.spool import DiskList
from hardset.difficulty.settings import HARD_COPIES
from hardset.difficulty.sft import is_hard, reference_reply
from hardset.difficulty.stages.sft import SFT
from hardset.errors import HardsetError, RowError
from hardset.progress import counted
from hardset.rollout.engines.encoder import Encoder
from hardset.rollout.images import attach
from hardset.rollout.prompts import Messages, messages_for
from hardset.rollout.scheduler import schedule
from hardset.rollout.solver import Solver
from hardset.tasks.base import Grader
from hardset.tasks.grader import unusable
from hardset.train.job import JobRow
from hardset.train.launch import JobChain
from hardset.train.rows import write_rows
from hardset.train.settings import TrainSettings
from hardset.train.stages.train import SftFold


class _Example(NamedTuple):
    place: int
    family_id: str
    content: str


def warm_up(
    source: Source, out: Output, chain: JobChain, encoder: Encoder, grader: Grader, settings: TrainSettings
) -> list[SftFold]:
    """Run supervised training on each fold in turn, and return the figures of each."""
    held_out = {problem.family_id for problem in source.problems() if problem.is_held_out}
    if settings.sft_input:
        source = Source(settings.sft_input, Reading())
    stored_problems: DiskList[Problem] = DiskList(out.scratch)
    examples: list[_Example] = []
    left_out: Counter[str] = Counter()

    def admitted() -> Iterator[tuple[Problem, Messages, Messages]]:
        for problem, fault in counted("train (reading solutions)", source, source.count):
            if problem.is_held_out or problem.family_id in held_out or problem.prefix:
                continue
            try:
                if fault := fault or unusable(problem, grader):
                    raise fault
                text, copies = _text_and_copies(problem, source, grader)
                prompt, reply = messages_for(problem, settings.templates), [{"role": "assistant", "content": text}]
                encoder.encode([*attach(prompt, problem.images), *reply], settings)
            except RowError as error:
                left_out[error.reason] += 1
                continue
            for _ in range(copies):
                examples.append(
                    _Example(len(stored_problems), problem.family_id, digest([problem.id, prompt, text])[:32])
                )
                stored_problems.append(replace(problem, solution=text, extra=_given_columns(problem)))
                yield problem, prompt, reply

    with closing(stored_problems):
        path = out.scratch / "examples.arrow"
        write_rows(path, admitted())
        why = ", ".join(f"{reason} {count:,}" for reason, count in left_out.items())
        if not examples:
            raise HardsetError(f"no row of {source.input.name} can be taught ({why}); give solutions, or sft_epochs 0")
        if why:
            out.notes.append(f"Rows left out of SFT: {why}.")
        rounds = []
        for number, fold in enumerate(_folds(examples, settings.arena_folds, settings.seed)):
            taught = _failed(fold, stored_problems, chain.policy(settings), out) if number else fold
            done: dict[str, Any] = {"steps": 0, "loss": None}
            if taught:
                members = [JobRow(each.place, each.content) for each in taught]
                record = chain.train(f"sft-{number}", path, members, longest_prompt=0, settings=settings)
                done = {"steps": record.steps, "loss": record.mean("loss")}
            rounds.append(SftFold(fold=number, examples=len(fold), taught=len(taught), **done))
            if settings.arena_folds > 1:
                for each in taught:
                    out.repeat(ARENA, stored_problems[each.place])
    return rounds


def _text_and_copies(problem: Problem, source: Source, grader: Grader) -> tuple[str, int]:
    """Return the text to teach, and how many times. For its own output, `hardset sft` has chosen both already."""
    lineage = source.manifest.lineage() if source.manifest else []
    if "completion_origin" in problem.extra and any(step.stage == SFT.name for step in lineage):  # select keeps it
        return problem.extra["completion"][-1]["content"], 1
    if not (text := reference_reply(problem, grader)):
        raise RowError("no_solution", "it has no verified solution")
    return text, HARD_COPIES if is_hard(problem) else 1


def _given_columns(problem: Problem) -> dict[str, Any]:
    """Return the row's own columns, which a prompt or a grader may read, without those that `sft` added."""
    added = [column.name for column in SFT.added_columns()]
    return {name: value for name, value in problem.extra.items() if name not in added}


def _folds(examples: list[_Example], folds: int, seed: int) -> list[list[_Example]]:
    """Split the examples by family, so that the model is never tried on a variant of what it was taught."""
    families = sorted({each.family_id for each in examples}, key=lambda name: digest([seed, name]))
    if len(families) < folds:
        raise HardsetError(f"arena_folds is {folds}, and there are {len(families)} problems to teach")
    fold_of = {name: place % folds for place, name in enumerate(families)}
    return [[each for each in examples if fold_of[each.family_id] == fold] for fold in range(folds)]


def _failed(fold: list[_Example], stored_problems: DiskList[Problem], policy: Solver, out: Output) -> list[_Example]:
    """Return the examples that the policy fails in one attempt."""
    failed: list[_Example] = []

    async def work(example: _Example) -> list[_Example]:
        try:
            return [] if all(await policy.attempts(stored_problems[example.place], 1)) else [example]
        except RowError:
            return [example]

    schedule(policy.sampler, fold, work, failed.extend, label="train (arena)", total=len(fold), scratch=out.scratch)
    return failed
