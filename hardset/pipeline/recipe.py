"""Recipes: a TOML file with an input, a policy, and a table for each stage that is to run."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import hardset
from hardset.curate.mixing.sources import Inputs, inputs_of
from hardset.curate.settings import BENCHMARKS, PublishSettings, Reading, StageSettings, benchmark_names
from hardset.curate.stage import AnyStage, Inherited
from hardset.errors import HardsetError
from hardset.pipeline.own.function import importing_from
from hardset.pipeline.own.placing import is_own_stage, stages_in_order, stands_anywhere
from hardset.pipeline.repeats import with_repeats_numbered
from hardset.pipeline.stages import STAGES
from hardset.rollout.settings import Budgeting, Model, PolicySettings, inherit, is_template_text
from hardset.settings import Settings, unknown

_BUILT_IN = {name: stage for name, stage in STAGES.items() if stage.is_in_recipes}
TABLES: dict[str, type[Settings]] = {
    "policy": PolicySettings,
    **{name: stage.settings for name, stage in _BUILT_IN.items()},
    "publish": PublishSettings,
}
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")  # such as openai/gsm8k
_PATHS = ("store", "amendments")


@dataclass(frozen=True)
class RecipeStage:
    stage: AnyStage
    settings: StageSettings
    own_input: str | None = None
    """The input that the stage reads, if that is not the rows of the stage before it."""


@dataclass(frozen=True)
class Recipe:
    input: Inputs
    store: Path | None
    budget: Budgeting
    stages: dict[str, RecipeStage]
    """The stages by name, in the order in which they run."""
    publish: PublishSettings | None
    folder: Path
    """The folder of the recipe's file. The user's modules may be there too."""

    @classmethod
    def load(cls, name: str, overrides: Mapping[str, Any], skip: Sequence[str] = ()) -> Self:
        """Read a recipe. Every key is checked here, before any work."""
        path = _find(name)
        written, changes = _read(path), nest(overrides)
        input = _inputs(path, written, changes)
        own_stages = [key for tables in (written, changes) for key, table in tables.items() if is_own_stage(table)]
        own_stages += filter(stands_anywhere, written)  # a repeated stage's numbered name is the recipe's own too
        for tables in (written, changes):
            _check_outline(tables, own_stages)
        recipe = _merge(_anchored(written, path.parent), changes)
        can_be_skipped = (*_BUILT_IN, *own_stages, "publish")
        for stage in skip:
            if stage not in can_be_skipped:
                raise unknown("stage", stage, can_be_skipped)
        if input is None:
            raise HardsetError(f'{path} names no input; add input = "problems.jsonl" at its top, or pass --input')
        with importing_from(path.parent):
            declared = stages_in_order(recipe, _BUILT_IN)
        stages = _without(_with_settings(declared, recipe, skip), skip)
        if not stages:
            raise HardsetError(f"{path} leaves no stage to run; add a table such as [measure]")
        publish = PublishSettings.parse(recipe["publish"], "publish.") if "publish" in recipe else None
        return cls(
            input=input,
            store=Path(recipe["store"]) if "store" in recipe else None,
            budget=Budgeting.parse(Budgeting.pick(recipe)),
            stages=stages,
            publish=None if "publish" in skip else publish,
            folder=path.parent,
        )


def _read(path: Path) -> dict[str, Any]:
    try:
        return with_repeats_numbered(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise HardsetError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        hint = "" if path.suffix == ".toml" else ". This takes a recipe; problems go in its input, or --input"
        raise HardsetError(f"{path} is not valid TOML: {error}{hint}") from None


def _inputs(path: Path, written: dict[str, Any], changes: dict[str, Any]) -> Inputs | None:
    """Take `input` or `sources` out of the recipe and its overrides. `sources.NAME.KEY` overrides one source's key."""
    if "input" in written and "sources" in written:
        raise HardsetError(f"{path} has both input and [[sources]]; make the input one of the sources")
    own = _anchored({key: written.pop(key) for key in ("input", "sources") if key in written}, path.parent)
    by_name = changes.pop("sources") if isinstance(changes.get("sources"), Mapping) else {}
    given = changes.pop("input", None) or changes.pop("sources", None) or own.get("input") or own.get("sources")
    if given is None:
        return None
    inputs = inputs_of(given)
    if not by_name:
        return inputs
    if isinstance(inputs, str):
        raise HardsetError(f"sources.{next(iter(by_name))}: the recipe has one input, and no [[sources]]")
    tables = {each.name: each.model_dump(exclude_unset=True) for each in inputs}
    for name, table in by_name.items():
        if name not in tables:
            raise unknown("source", name, tables, "sources.")
        if not isinstance(table, Mapping):
            raise HardsetError(f"sources.{name} needs a key, as in --set sources.{name}.weight=2")
        tables[name] |= table
    return inputs_of(list(tables.values()))


def _with_settings(declared: Sequence[AnyStage], recipe: Mapping[str, Any], skip: Sequence[str]) -> list[RecipeStage]:
    """Give each stage the settings of its table, over those of the policy and of the stages before it."""
    policy = measured = recipe.get("policy", {})
    PolicySettings.parse(policy, "policy.")
    for stage in (each for each in declared if each.changes_policy):
        table = recipe[stage.name]
        stage.parse(table, Inherited(policy), f"{stage.name}.")  # so that a fault is reported under its own table
        measured = inherit(measured, {key: value for key, value in table.items() if key in stage.changes_policy})
    found, trained = [], None
    for stage in declared:
        table = dict(recipe[stage.name])
        if stage.stands_anywhere:
            table.pop("after", None)
        own_input = _as_one_input(table.pop("input", None)) if stage.scores_trained_model else None
        if "amendments" in recipe and not own_input:  # a benchmark is scored as it is
            table.setdefault("amendments", recipe["amendments"])
        settings = stage.parse(table, Inherited(policy, measured, trained), f"{stage.name}.")
        if stage.trains and stage.name not in skip and isinstance(settings, Model):
            trained = settings
        found.append(RecipeStage(stage, settings, own_input))
    return found


def _as_one_input(written: Any) -> str | None:
    """Return a table's `input` as text, with a list joined by commas. Return None if it is empty or missing."""
    if isinstance(written, list):
        return ",".join(map(str, written)) or None
    return str(written) if written else None


def _without(stages: Sequence[RecipeStage], skip: Sequence[str]) -> dict[str, RecipeStage]:
    """Leave stages out. How to read the input is said in the first stage's table, and holds even if that is skipped."""
    kept = [each for each in stages if each.stage.name not in skip]
    if kept and not kept[0].own_input:
        first = kept[0]
        reading: dict[str, Any] = {}
        for each in (stages[0], first):
            reading |= each.settings.model_dump(include=set(Reading.model_fields), exclude_unset=True)
        kept[0] = RecipeStage(first.stage, first.settings.model_copy(update=reading))
    return {each.stage.name: each for each in kept}


def nest(dotted: Mapping[str, Any]) -> dict[str, Any]:
    """Turn dotted keys into nested tables, so that {"a.b": 1} becomes {"a": {"b": 1}}."""
    nested: dict[str, Any] = {}
    for key, value in dotted.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        nested = _merge(nested, value, drops_outdated=False)
    return nested


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any], drops_outdated: bool = True) -> dict[str, Any]:
    """Put `changes` over `base`, table by table. A change of server or model may drop what went with the old one."""
    if drops_outdated:
        merged = inherit(base, changes)
        plain_changes = {key: value for key, value in changes.items() if not isinstance(value, Mapping)}
        survivors = inherit(base, plain_changes)
    else:
        merged = {**base, **changes}
        survivors = dict(base)
    for key, value in changes.items():
        if isinstance(value, Mapping) and isinstance(survivors.get(key), Mapping):
            merged[key] = _merge(base[key], value, drops_outdated)
    return merged


def _find(name: str) -> Path:
    """Return the recipe's file: the one at this path, or else the shipped recipe of this name."""
    if (path := Path(name).expanduser()).is_file():
        return path
    package = Path(hardset.__file__).parent
    # A wheel has the shipped recipes inside the package, and a checkout beside it.
    folder = package / "pipelines" if (package / "pipelines").is_dir() else package.parent / "pipelines"
    shipped = {recipe.stem: recipe for recipe in sorted(folder.glob("*.toml"))}
    if name not in shipped:
        raise HardsetError(f"the recipe '{name}' is not a file, nor one that hardset ships ({', '.join(shipped)})")
    return shipped[name]


def _check_outline(recipe: Mapping[str, Any], own_stages: Sequence[str]) -> None:
    """Refuse a top-level key that is unknown, or whose value is not the path or table that it should be."""
    for key, value in recipe.items():
        if key in _PATHS:
            if not isinstance(value, str | PathLike):
                raise HardsetError(f'{key} should be one path in quotes, as in {key} = "..."')
        elif key in Budgeting.model_fields:
            continue
        elif key not in (*TABLES, *own_stages):
            homes = [table for table, settings in TABLES.items() if key in settings.model_fields]
            if homes:
                raise HardsetError(f"unknown key '{key}'; the nearest is '{homes[0]}.{key}'")
            error = unknown("key", key, ["input", "sources", *_PATHS, *Budgeting.model_fields, *TABLES, *own_stages])
            hint = '. A stage of your own needs function = "module:function"' if isinstance(value, Mapping) else ""
            raise HardsetError(f"{error}{hint}")
        elif not isinstance(value, Mapping):
            raise HardsetError(f"{key} should be a table: write [{key}] on a line of its own, or --set {key}.KEY=VALUE")


def _names_a_server(table: Mapping[str, Any]) -> bool:
    return "base_url" in table or table.get("engine") == "openai"


def _anchored(
    table: Mapping[str, Any], folder: Path, settings: type[Settings] | None = None, served: bool = False
) -> dict[str, Any]:
    """Return the table with its paths taken from the recipe's folder, so that it runs from anywhere."""
    served |= _names_a_server(table)

    def anchor(key: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            model = TABLES.get(key) or (settings and settings.table(key))
            if not model or is_own_stage(value):  # another library's options, or a user's stage
                return value
            policy = table.get("policy", {}) if "base_url" in model.model_fields else {}
            return _anchored(value, folder, model, served or _names_a_server(policy))
        if key in ("against", "input", "sources") and isinstance(value, list):
            item_key = "input" if key == "sources" else key
            return [_anchored(item, folder) if isinstance(item, Mapping) else anchor(item_key, item) for item in value]
        if not isinstance(value, str):
            return value
        beside = (folder / Path(value).expanduser()).absolute()
        # An input or a model may be a Hub name, and a server's name for a model is no path even if it looks like one.
        is_local = not _HUB_NAME.fullmatch(value) or beside.parent.exists()
        is_named = benchmark_names(value)[0] in BENCHMARKS
        is_prompt_file = key.endswith("prompt") and not is_template_text(value)
        is_path_by_key = {
            "store": True,
            "previous": True,
            "amendments": True,
            "input": is_local and not (is_named and not beside.exists()),
            "sft_input": is_local,
            "problems": is_local,
            "against": is_local and not is_named,
            "tokenizer": beside.is_dir(),
            "model": not served and beside.is_dir(),
        }
        return str(beside) if is_path_by_key.get(key, is_prompt_file) else value

    return {key: anchor(key, value) for key, value in table.items()}
