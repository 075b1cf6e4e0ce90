"""hardset's own rows, which may have been exported, published or edited since they were written."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from hardset.curate.read.columns import structured
from hardset.data.problem import BUILT_IN_TASKS, COLUMNS, MULTIPLE_CHOICE, SINCE_FORMAT_2, Problem
from hardset.data.schema import EXPORTED, WORKED
from hardset.errors import RowError
from hardset.verify.code.tests import read_tests


def recognise(found: Collection[str]) -> dict[str, str] | None:
    """Return the input's column for each of hardset's, or None if the rows are not hardset's own."""
    if not {"id", "family_id", "question", "answer"} <= set(found):
        return None
    not_ours = () if {"task_kind", "option_texts"} <= set(found) else SINCE_FORMAT_2
    ours = {column: column for column in COLUMNS if column in found and column not in not_ours}
    if WORKED in found:
        ours["solution"] = WORKED
    return ours


def made_for_a_trainer(found: Collection[str]) -> list[str]:
    """Return the columns that `export` added. They are made afresh each time, so no later stage carries them."""
    formats = ([column.name for column in added] for added in EXPORTED.values())
    present = (names for names in formats if set(names) <= set(found))
    return ["solution", *max(present, key=len, default=[WORKED])]


@cache
def _adapter() -> TypeAdapter[Problem]:
    return TypeAdapter(Problem)


def validated(values: dict[str, Any], extra: dict[str, Any]) -> Problem:
    """Check the values. The id is worked out again, as the text may have been corrected.

    A row of the user's own task keeps its id, which hashes columns that later stages may have added to or renamed.
    """
    if values.get("tests") is not None:
        values["tests"] = read_tests(values["tests"]).model_dump()
    if isinstance(values.get("model_counts"), str):  # a CSV file has it as JSON, or as Python's text, which is no use
        counts = structured(values["model_counts"])
        values["model_counts"] = counts if isinstance(counts, list) else None
    try:
        present = {name: value for name, value in values.items() if value is not None}
        checked = _adapter().validate_python({"family_id": ""} | present | {"id": ""}).row()
    except ValidationError as error:
        fault = error.errors()[0]
        raise RowError("unreadable", f"the column {fault['loc'][0]}: {fault['msg']}") from None
    rollouts, successes = checked["rollouts"], checked["successes"]
    if (rollouts is None) != (successes is None) or (rollouts is None and checked["pass_rate"] is not None):
        raise RowError("unreadable", "rollouts and successes should be set together, and pass_rate only with them")
    if rollouts is not None and not 0 <= successes <= rollouts:
        raise RowError("unreadable", f"there are {successes} successes in {rollouts} rollouts")
    if checked["task_kind"] == MULTIPLE_CHOICE and not checked["option_texts"]:
        raise RowError("unreadable", "a multiple-choice row should have option_texts")
    del checked["id"]
    if not checked["family_id"]:
        del checked["family_id"]
    is_of_own_task = checked["task_kind"] not in (None, *BUILT_IN_TASKS)
    problem = Problem.new(**checked, hashes_own_columns=is_of_own_task, extra=extra)
    return replace(problem, id=str(values["id"])) if is_of_own_task and values.get("id") else problem
