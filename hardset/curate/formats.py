"""A row as each trainer reads it."""

from typing import Any

import pyarrow as pa

from hardset.data.problem import Problem
from hardset.data.schema import EXPORTED, EXTRA_INFO, WORKED
from hardset.rollout.prompts import Messages
from hardset.tasks.base import NO_VERL_SCORER, ExportFields

_GIVEN = ("answer", "solution", "source")


def trainers_schema(format: str, own_columns: pa.Schema | None) -> list[pa.Field]:
    """Return the columns that a format adds. verl shows a reward only `extra_info`, so `own_columns` go in there."""
    if own_columns is None:
        return list(EXPORTED[format])
    of_the_row = pa.struct([*((name, pa.string()) for name in _GIVEN), *own_columns])
    extra_info = pa.field("extra_info", pa.struct([*EXTRA_INFO, ("columns", of_the_row)]))
    return [extra_info if column.name == extra_info.name else column for column in EXPORTED[format]]


def trainers_columns(
    format: str, problem: Problem, prompt: Messages, fields: ExportFields, index: int
) -> dict[str, Any]:
    """Return the values of the columns that a format adds to a row.

    TRL's and open-r1's own rewards parse the gold out of `solution`, so the worked solution moves to another column.
    """
    shared = {"prompt": prompt, "solution": fields.solution, WORKED: problem.solution}
    if format == "verl":
        return shared | _for_verl(problem, prompt, fields, index)
    if format == "open-r1":  # it builds its own chat from `problem`
        return shared | {"problem": prompt[-1]["content"], "verification_info": fields.verification_info}
    return shared


def needs_our_reward(format: str, fields: ExportFields) -> bool:
    """Say whether the trainer's own rewards have nothing to judge the row by."""
    if format == "verl":
        return fields.verl_scorer == NO_VERL_SCORER
    return format == "open-r1" and fields.solution is None and fields.verification_info is None


def _for_verl(problem: Problem, prompt: Messages, fields: ExportFields, index: int) -> dict[str, Any]:
    turn = {"role": "user", "content": "<image>" * len(problem.images) + prompt[-1]["content"]}
    shown = {name: getattr(problem, name) for name in EXTRA_INFO.names if name not in ("index", "split")}
    own_columns = {name: getattr(problem, name) for name in _GIVEN} | problem.extra
    return {
        "prompt": [*prompt[:-1], turn],
        "data_source": fields.verl_scorer,
        "ability": problem.task_kind,
        "reward_model": {"style": "rule", "ground_truth": fields.ground_truth},
        "extra_info": {"index": index, "split": problem.split or "train", **shown, "columns": own_columns},
    }
