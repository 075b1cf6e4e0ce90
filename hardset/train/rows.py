"""The rows that the trainers see, and their reward."""

import logging
import pickle
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from datasets import Dataset

from hardset.data.problem import Problem
from hardset.data.schema import PROMPT
from hardset.errors import HardsetError, RowError
from hardset.rollout.images import picture
from hardset.rollout.prompts import Messages
from hardset.tasks.base import Grader
from hardset.train.recent import Outcomes
from hardset.verify.idle_workers import in_parallel
from hardset.verify.reasoning import marked_text

log = logging.getLogger("hardset")

# The problem travels as one opaque column: TRL gives meanings of its own to names such as `image` and `environment`.
_SCHEMA = pa.schema(
    [
        PROMPT,
        PROMPT.with_name("completion"),
        ("id", pa.string()),
        ("prefix", pa.string()),
        ("problem", pa.large_binary()),
    ]
)


def write_rows(path: Path, rows: Iterable[tuple[Problem, Messages, Messages | None]]) -> None:
    """Write problems with their prompts and, for SFT, completions.

    The trainer maps the file from disk, so the rows are never all in memory.
    """
    records = (
        {"prompt": prompt, "completion": reply, "id": row.id, "prefix": row.prefix, "problem": pickle.dumps(row)}
        for row, prompt, reply in rows
    )
    with pa.ipc.new_stream(str(path), _SCHEMA) as writer:
        while batch := list(islice(records, 256)):
            writer.write_table(pa.Table.from_pylist(batch, schema=_SCHEMA))


def read_rows(
    path: Path, order: Sequence[int], columns: Sequence[str], shows_images: bool, shared: Mapping[str, Any] = {}
) -> Dataset:
    """Return the rows at these places as a Dataset. `shared` are further columns, the same in every row."""
    rows = Dataset.from_file(str(path)).select(order, keep_in_memory=True)
    if shared:
        rows = rows.map(lambda _: dict(shared))
    columns = [*columns, *shared]

    def with_pictures(batch: dict[str, list[Any]]) -> dict[str, list[Any]]:
        problems = map(pickle.loads, batch["problem"])
        images = [[picture(image["bytes"]) for image in problem.images] for problem in problems]
        return {name: batch[name] for name in columns} | {"images": images}

    return rows.with_transform(with_pictures) if shows_images else rows.select_columns(columns)


def accuracy_reward(
    grader: Grader,
    stop_tokens: Callable[[], Collection[int]],
    partial_credit: bool = False,
    watch: Callable[[Outcomes], None] = lambda _: None,
    tokenizer: Callable[[], Any] | None = None,
) -> Callable[..., list[float | None]]:
    """Make the reward, by the rules that `measure` follows: a cut-off completion is wrong.

    A completion on which a user's grader fails is left out of its group, and the step goes on.
    With `tokenizer`, marks of thinking are recovered that TRL skips as special tokens.
    """

    def text_of(completion: Messages, tokens: list[int]) -> str:
        message = completion[-1]
        is_parsed = message.get("reasoning_content") or message.get("thinking")  # TRL has taken the thinking out
        marked = marked_text(tokenizer(), tokens[:-1]) if tokenizer and not is_parsed else None
        return marked or message.get("content") or ""

    def score(text: str, tokens: list[int], problem: Problem) -> float | RowError | None:
        if tokens[-1] not in stop_tokens():
            return 0.0
        try:
            return grader.grade(text, problem, partial_credit).reward
        except RowError as error:
            return error

    def accuracy(
        completions: list[Messages], completion_ids: list[list[int]], problem: list[bytes], **_: Any
    ) -> list[float | None]:
        problems = list(map(pickle.loads, problem))
        texts = list(map(text_of, completions, completion_ids))
        scores = in_parallel(lambda each: score(*each), zip(texts, completion_ids, problems, strict=True))
        failures = {row.id: found for row, found in zip(problems, scores, strict=True) if isinstance(found, RowError)}
        for failure in failures.values():
            log.warning("%s; it is left out of its group", failure.detail)
        rewards = [None if isinstance(found, RowError) else found for found in scores]
        if len(failures) > 1 and not any(rewards) and len(failures) == len({row.id for row in problems}):
            raise HardsetError("the grader failed on every problem of a step; mend it, and run this again to resume")
        watch([(each.id, reward) for each, reward in zip(problems, rewards, strict=True)])
        return rewards

    return accuracy
