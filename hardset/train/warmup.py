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
from hardset.difficulty.settings import TWICE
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
from hardset.train.launch import Chain
from hardset.train.rows import write_rows
from hardset.train.settings import TrainSettings
from hardset.train.stages.train import SftFold


class _Example(NamedTuple):
    place: int
    family_id: str
    content: str


def warm_up(
    source: Source, out: Output, chain: Chain, encoder: Encoder, grader: Grader, settings: TrainSettings
) -> list[SftFold]:
    held_out = {problem.family_id for problem in source.problems() if problem.is_held_out}
    if settings.sft_input:
        source = Source(settings.sft_input, Reading())
    shelf: DiskList[Problem] = DiskList(out.scratch)
    examples: list[_Example] = []
    left_out: Counter[str] = Counter()

    def admitted() -> Iterator[tuple[Problem, Messages, Messages]]:
        for problem, fault in counted("train (reading solutions)", source, source.count):
            if problem.is_held_out or problem.family_id in held_out or problem.prefix:
                continue
            try:
                if fault := fault or unusable(problem, grader):
                    raise fault
                text, copies = _lesson(problem, source, grader)
                prompt, reply = messages_for(problem, settings.templates), [{"role": "assistant", "content": text}]
                encoder.encode([*attach(prompt, problem.images), *reply], settings)
            except RowError as error:
                left_out[error.reason] += 1
                continue
            for _ in range(copies):
                examples.append(_Example(len(shelf), problem.family_id, digest([problem.id, prompt, text])[:32]))
                shelf.append(replace(problem, solution=text, extra=_given_columns(problem)))
                yield problem, prompt, reply

    with closing(shelf):
        write_rows(path := out.scratch / "examples.arrow", admitted())
        why = ", ".join(f"{reason} {count:,}" for reason, count in left_out.items())
        if not examples:
            raise HardsetError(f"no row of {source.input.name} can be taught ({why}); give solutions, or sft_epochs 0")
        out.notes.extend([f"Rows left out of SFT: {why}."] if why else [])
        rounds = []
        for number, fold in enumerate(_folds(examples, settings.arena_folds, settings.seed)):
            taught = _failed(fold, shelf, chain.policy(settings), out) if number else fold
            done: dict[str, Any] = {"steps": 0, "loss": None}
            if taught:
                record = chain.train(
                    f"sft-{number}", path, [(each.place, each.content) for each in taught], 0, settings
                )
                done = {"steps": record.steps, "loss": record.mean("loss")}
            rounds.append(SftFold(fold=number, examples=len(fold), taught=len(taught), **done))
            for each in taught if settings.arena_folds > 1 else ():
                out.repeat(ARENA, shelf[each.place])
    return rounds


def _lesson(problem: Problem, source: Source, grader: Grader) -> tuple[str, int]:
    """What to teach, and how often. `hardset sft` has chosen both already."""
    lineage = source.manifest.lineage() if source.manifest else []
    if "completion_origin" in problem.extra and any(step.stage == SFT.name for step in lineage):  # select keeps it
        return problem.extra["completion"][-1]["content"], 1
    if not (text := reference_reply(problem, grader)):
        raise RowError("no_solution", "it has no verified solution")
    return text, TWICE if is_hard(problem) else 1


def _given_columns(problem: Problem) -> dict[str, Any]:
    """Return the row's own columns, which a prompt or a grader may read, without those that `sft` added."""
    added = [column.name for column in SFT.added_columns()]
    return {name: value for name, value in problem.extra.items() if name not in added}


def _folds(examples: list[_Example], folds: int, seed: int) -> list[list[_Example]]:
    """Split them by family, so that the model is never tried on a variant of what it was taught."""
    families = sorted({each.family_id for each in examples}, key=lambda name: digest([seed, name]))
    if len(families) < folds:
        raise HardsetError(f"arena_folds is {folds}, and there are {len(families)} problems to teach")
    fold_of = {name: place % folds for place, name in enumerate(families)}
    return [[each for each in examples if fold_of[each.family_id] == fold] for fold in range(folds)]


def _failed(fold: list[_Example], shelf: DiskList[Problem], policy: Solver, out: Output) -> list[_Example]:
    failed: list[_Example] = []

    async def work(example: _Example) -> list[_Example]:
        try:
            return [] if all(await policy.attempts(shelf[example.place], 1)) else [example]
        except RowError:
            return [example]

    schedule(policy.sampler, fold, work, failed.extend, label="train (arena)", total=len(fold), scratch=out.scratch)
    return failed
