"""The rows that the trainer sees, and their reward."""

import pickle
import random
from collections.abc import Callable, Collection, Iterable
from itertools import count, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from datasets import Dataset

from hardset.data.problem import Problem
from hardset.data.schema import PROMPT
from hardset.rollout.prompts import Messages
from hardset.verify.grader import Grader
from hardset.verify.spares import in_parallel

# The problem travels as one opaque column: TRL gives meanings of its own to names such as `image` and `environment`.
_SCHEMA = pa.schema([PROMPT, ("phase", pa.int64()), ("problem", pa.large_binary())])


def write_dataset(path: Path, rows: Iterable[tuple[Problem, Messages]]) -> Dataset:
    """A dataset mapped from disk, so that memory does not hold its text."""
    records = ({"prompt": prompt, "phase": row.phase or 0, "problem": pickle.dumps(row)} for row, prompt in rows)
    with pa.ipc.new_stream(str(path), _SCHEMA) as writer:
        while batch := list(islice(records, 256)):
            writer.write_table(pa.Table.from_pylist(batch, schema=_SCHEMA))
    return Dataset.from_file(str(path))


def phase_rows(dataset: Dataset, phase: int, prompts: int, seed: int) -> Dataset:
    """Every prompt that the phase will train on, in order: its rows, shuffled afresh as often as it takes.

    TRL's own sampler drops an incomplete batch, so a small phase would train on nothing, and it starts its shuffling
    over when it resumes.
    """
    members = [index for index, last in enumerate(dataset.data["phase"].to_pylist()) if last >= phase]
    shuffler = random.Random(f"{seed}/{phase}")
    passes = (index for _ in count() for index in shuffler.sample(members, len(members)))
    return dataset.select(list(islice(passes, prompts)), keep_in_memory=True)


def accuracy_reward(
    grader: Grader, stop_tokens: Callable[[], Collection[int]], partial_credit: bool = False
) -> Callable[..., list[float | None]]:
    """The reward, by the rules that `measure` follows: a cut-off completion is wrong."""

    def score(completion: Messages, tokens: list[int], problem: bytes) -> float | None:
        if tokens[-1] not in stop_tokens():
            return 0.0
        return grader.grade(completion[-1].get("content") or "", pickle.loads(problem), partial_credit).reward

    def accuracy(
        completions: list[Messages], completion_ids: list[list[int]], problem: list[bytes], **_: Any
    ) -> list[float | None]:
        return in_parallel(lambda each: score(*each), zip(completions, completion_ids, problem, strict=True))

    return accuracy
