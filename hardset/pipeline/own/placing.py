"""Where a recipe's own stages, and the built-in ones that can stand anywhere, stand among the others."""

import re
from collections.abc import Mapping
from typing import Any

from hardset.curate.stage import AnyStage
from hardset.errors import HardsetError
from hardset.pipeline.own.function import UserFunction
from hardset.pipeline.own.stage import OwnSettings, OwnStage
from hardset.pipeline.stages import STAGES, stage_named, under_name
from hardset.settings import unknown

_NOT_STAGES = ("policy", "publish", "run")


def is_own_stage(table: Any) -> bool:
    """Say whether a recipe's table declares a stage of the user's own."""
    return isinstance(table, Mapping) and "function" in table


def stands_anywhere(name: str) -> bool:
    """Say whether this names a built-in stage that has no fixed place in a recipe."""
    stage = stage_named(name)
    return stage is not None and stage.stands_anywhere


def stages_in_order(recipe: Mapping[str, Any], built_in: Mapping[str, AnyStage]) -> list[AnyStage]:
    """Return the stages that have a table: those with a fixed place in order, and each other after its neighbour."""
    follows: dict[str, str | None] = {}  # for each stage with no fixed place, the one before it, or None at the start
    present = [name for name in built_in if name in recipe and not stands_anywhere(name)]
    # What these write is for a trainer, so a table below theirs runs just before them.
    closing = [name for name in present if built_in[name].writes_card or not built_in[name].gives_rows]
    last_open = next((name for name in reversed(present) if name not in closing), None)
    above = None
    for name, table in recipe.items():
        if is_own_stage(table):
            _check_name(name)
            follows[name] = OwnSettings.parse(_where_it_stands(table), f"{name}.").after or above
        elif stands_anywhere(name):
            follows[name] = _after(name, table) or above
        if name in follows or name in built_in:
            above = last_open if name in closing else name
    for name, earlier in follows.items():
        if earlier in closing:
            raise HardsetError(f"{name}.after: no stage builds on the rows of {earlier}; name one before it")
        if earlier is not None and earlier not in (*present, *follows):
            raise unknown("stage", earlier, [*present, *follows], where=f"{name}.after = ")

    def with_followers(name: str | None) -> list[str]:
        """Return the stage, and then each that follows it with its own followers. None stands for the start."""
        names = [name] if name else []
        for follower, earlier in follows.items():
            if earlier == name:
                names += with_followers(follower)
        return names

    order = [each for name in (None, *present) for each in with_followers(name)]
    if unplaced := [name for name in follows if name not in order]:
        raise HardsetError(f"the stages {', '.join(unplaced)} follow one another in a circle; change one's after")
    return [built_in[name] if name in present else _placed(name, recipe[name]) for name in order]


def _placed(name: str, table: Mapping[str, Any]) -> AnyStage:
    """Return the stage that a table with no fixed place declares."""
    built_in = None if is_own_stage(table) else stage_named(name)
    return under_name(built_in, name) if built_in else OwnStage(name, UserFunction(table["function"]))


def _after(name: str, table: Mapping[str, Any]) -> str | None:
    """Return the name of the stage that the table says it follows, if it says."""
    after = table.get("after")
    if not isinstance(after, str | None):
        raise HardsetError(f'{name}.after should be one stage\'s name in quotes, as in after = "..."')
    return after


def _where_it_stands(table: Mapping[str, Any]) -> dict[str, Any]:
    return {key: table[key] for key in ("function", "after") if key in table}


def _check_name(name: str) -> None:
    """Refuse a name that a user's stage cannot have.

    The name becomes a folder's, beside the other stages' and the run's own files.
    """
    fixed = [each for each in STAGES if not stands_anywhere(each)]  # a released recipe may use the others' names
    if name.lower() in (*fixed, *_NOT_STAGES, "store"):
        raise HardsetError(f"[{name}] has a function, and hardset has that name; give your stage's table another")
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name, re.IGNORECASE):
        raise HardsetError(f"[{name}] cannot name a stage; use letters, digits, - and _")
