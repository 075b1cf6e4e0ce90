"""Finding what `prior` names on a row: one of its columns, or another model's counts."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from typing import Any

from hardset.curate.read.columns import structured
from hardset.curate.read.names import plain_name
from hardset.curate.source import Source
from hardset.data.model_counts import Measurement, Measurements
from hardset.data.problem import Problem
from hardset.errors import HardsetError, brief

log = logging.getLogger("hardset")
Reader = Callable[[Problem], Any]
_OF_THE_LATEST_POLICY = ("pass_rate", "band", "mean_reward", "predicted_pass_rate", "predicted_band")
_OWN_COLUMNS = ("source", "aspect", "task_kind", *_OF_THE_LATEST_POLICY)


def prior_readers(source: Source, names: Sequence[str], policy_key: str | None) -> dict[str, Reader]:
    """Return a function for each prior, which gives its value on a row, or None.

    The policy's own counts are no prior for it: they are of the very samples that it is about to be judged on.
    """
    readers = {}
    lineage = source.manifest.lineage() if source.manifest else []
    used_before = {name for step in lineage for name in step.settings.get("prior") or ()}
    for name in dict.fromkeys(names):
        try:
            readers[name] = _reader(name, source, policy_key)
        except LookupError as error:
            if name not in used_before:
                raise HardsetError(f"prior: {error}") from None
            log.warning("going on without a prior that an earlier stage had: %s", error)
    return readers


def rate_in(problem: Problem, names: Iterable[str]) -> float | None:
    """Return the first of these priors that is a pass rate on this row, if any is."""
    measurements = Measurements([problem.model_counts])
    for name in names:
        try:
            reader = _column_reader(name, problem.extra) or partial(_models_rate, measurements.find(name))
            value: Any = reader(problem)
            rate = float(value)
        except (LookupError, TypeError, ValueError):
            continue
        if 0 <= rate <= 1:
            return rate
    return None


def _reader(name: str, source: Source, policy_key: str | None) -> Reader:
    """Return the function that reads one prior. Raises LookupError, with a message, if the rows have no such prior."""
    if reader := _column_reader(name, source.extra.names):
        is_hardsets = name in _OF_THE_LATEST_POLICY and f"source_{name}" not in source.extra.names
        is_from_samples = is_hardsets and not name.startswith("predicted")
        if is_from_samples and any(_is_measured_by(policy_key, problem) for problem in source.problems()):
            raise LookupError(f"the rows' {name} is from this policy's own samples, which are used again anyway")
        if all(reader(problem) in (None, "") for problem in source.problems()):
            raise LookupError(f"no row has a value in '{name}'")
        return reader
    measurements = Measurements((problem.model_counts for problem in source.problems()), but_not=policy_key)
    try:
        return partial(_models_rate, measurements.find(name))
    except LookupError as error:
        nearest = get_close_matches(name, [*source.extra.names, *_OWN_COLUMNS], cutoff=0)
        why = str(error).replace("no model", "no other model")
        raise LookupError(
            f"there is no column '{brief(name, 80)}' (the nearest is '{nearest[0]}'), and {why}"
        ) from None


def _is_measured_by(policy_key: str | None, problem: Problem) -> bool:
    return bool(problem.rollouts and problem.model_counts and problem.model_counts[-1]["key"] == policy_key)


def _column_reader(name: str, columns: Iterable[str]) -> Reader | None:
    """Return the function that reads a column, or a field within one, or None if there is no such column.

    The input's own column comes first, also where hardset has renamed it to source_NAME.
    """
    by_plain_name = {plain_name(column): column for column in columns}
    if name == "source":
        return lambda problem: problem.source
    for start in (name, *(name[:place] for place, sign in enumerate(name) if sign == ".")):
        if column := by_plain_name.get(plain_name(start)) or by_plain_name.get(f"source_{plain_name(start)}"):
            return partial(_value_of, column, name[len(start) + 1 :])
    return (lambda problem: getattr(problem, name)) if name in _OWN_COLUMNS else None


def _value_of(column: str, path: str, problem: Problem) -> Any:
    """Return the value at a dotted path within a column. A field's own name may hold dots, as a model's often does."""
    value = structured(problem.extra.get(column))
    while path and isinstance(value, Mapping):
        key = max((key for key in value if f"{path}.".startswith(f"{key}.")), key=len, default=None)
        if key is None:
            return None
        value, path = structured(value[key]), path[len(key) + 1 :]
    return None if path else value


def _models_rate(model: Measurement, problem: Problem) -> float | None:
    """Return another model's pass rate on the problem, if it has one.

    Half a success is added each way, so that 2 of 2 says less than 50 of 50.
    """
    counts = model.counts_in(problem)
    return (counts["successes"] + 0.5) / (counts["rollouts"] + 1) if counts else None
