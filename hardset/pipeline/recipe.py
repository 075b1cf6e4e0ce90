"""Recipes: a TOML file with an input, a policy, and a table for each stage that is to run."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Self

import hardset
from hardset.augment.settings import CheckerSettings
from hardset.curate.settings import Reading, StageSettings
from hardset.errors import HardsetError
from hardset.pipeline.stages import PIPELINE, STAGES
from hardset.rollout.settings import Endpoint, PolicySettings, inherit, is_template_text
from hardset.settings import Settings, unknown

TABLES: dict[str, type[Settings]] = {"policy": PolicySettings} | {name: STAGES[name].settings for name in PIPELINE}
_PATHS = ("input", "store")
_AS_MEASURED = {*PolicySettings.model_fields, "rollouts", "store"}


@dataclass(frozen=True)
class Recipe:
    input: str
    store: Path | None
    stages: dict[str, StageSettings]

    @classmethod
    def load(cls, name: str, overrides: Mapping[str, Any], skip: Sequence[str] = ()) -> Self:
        """Every key is checked here, before any work."""
        path = _find(name)
        try:
            written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise HardsetError(f"{path} is not UTF-8 text; save it as UTF-8") from None
        except tomllib.TOMLDecodeError as error:
            raise HardsetError(f"{path} is not valid TOML: {error}") from None
        changes = nest(overrides)
        for tables in (written, changes):
            _check_outline(tables)
        recipe = _merge(_anchored(written, path.parent), changes)
        for stage in skip:
            if stage not in PIPELINE:
                raise unknown("stage", stage, PIPELINE)
        if "input" not in recipe:
            raise HardsetError(f'{path} names no input; add input = "problems.jsonl" at its top, or pass --input')
        policy = recipe.get("policy", {})
        PolicySettings.parse(policy, "policy.")
        # What [measure] says of the policy holds for the stages after it, or they would measure everything again.
        measuring = recipe.get("measure", {})
        measured = inherit(policy, {key: measuring[key] for key in measuring if key in _AS_MEASURED})
        if "measure" in recipe:
            _stage("measure", measuring, policy)  # so that a fault is reported under its own table
        stages = {
            stage: _stage(stage, recipe[stage], policy if stage in ("curate", "augment") else measured)
            for stage in PIPELINE
            if stage in recipe
        }
        # How to read the input is said in the first stage's table, and holds even if that stage is skipped.
        reading = next(iter(stages.values())).model_dump(include=set(Reading.model_fields)) if stages else {}
        if not (stages := {stage: settings for stage, settings in stages.items() if stage not in skip}):
            raise HardsetError(f"{path} leaves no stage to run; add a table such as [measure]")
        first = next(iter(stages))
        stages[first] = stages[first].model_copy(update=reading)
        return cls(fspath(recipe["input"]), Path(recipe["store"]) if "store" in recipe else None, stages)


def nest(dotted: Mapping[str, Any]) -> dict[str, Any]:
    """{"a.b": 1} as {"a": {"b": 1}}."""
    nested: dict[str, Any] = {}
    for key, value in dotted.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        nested = _merge(nested, value, shed=False)
    return nested


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any], shed: bool = True) -> dict[str, Any]:
    """`changes` over `base`, table by table. With `shed`, a change of server or model drops what went with the old."""
    kept = {key: base[key] for key in inherit(base, changes) if key in base} if shed else dict(base)
    for key, value in changes.items():
        both = isinstance(value, Mapping) and isinstance(kept.get(key), Mapping)
        kept[key] = _merge(kept[key], value, shed) if both else value
    return kept


def _find(name: str) -> Path:
    if (path := Path(name).expanduser()).is_file():
        return path
    package = Path(hardset.__file__).parent
    # A wheel has the shipped recipes inside the package, and a checkout beside it.
    folder = package / "pipelines" if (package / "pipelines").is_dir() else package.parent / "pipelines"
    shipped = {recipe.stem: recipe for recipe in sorted(folder.glob("*.toml"))}
    if name not in shipped:
        raise HardsetError(f"the recipe '{name}' is not a file, nor one that hardset ships ({', '.join(shipped)})")
    return shipped[name]


def _check_outline(recipe: Mapping[str, Any]) -> None:
    for key, value in recipe.items():
        if key in _PATHS:
            if not isinstance(value, str | PathLike):
                raise HardsetError(f'{key} should be one path in quotes, as in {key} = "..."')
        elif key not in TABLES:
            homes = [table for table, settings in TABLES.items() if key in settings.model_fields]
            if homes:
                raise HardsetError(f"unknown key '{key}'; the nearest is '{homes[0]}.{key}'")
            raise unknown("key", key, [*_PATHS, *TABLES])
        elif not isinstance(value, Mapping):
            raise HardsetError(f"{key} should be a table: write [{key}] on a line of its own, or --set {key}.KEY=VALUE")


def _anchored(table: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The table with its paths taken from the recipe's folder, so that it runs from anywhere."""

    def anchor(key: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return _anchored(value, folder) if key in (*TABLES, "checker") else value
        if not isinstance(value, str):
            return value
        beside = folder / Path(value).expanduser()
        is_file = key == "store" or (key in ("prompt", "guided_prompt") and not is_template_text(value))
        if key in ("input", "model"):  # either may be a Hub name
            is_file = (
                beside.exists() or ("/" in value and beside.parent.exists()) or (key == "input" and "/" not in value)
            )
            is_file |= key == "input" and "*" in value
        return str(beside) if is_file else value

    return {key: anchor(key, value) for key, value in table.items()}


def _stage(name: str, own: Mapping[str, Any], policy: Mapping[str, Any]) -> StageSettings:
    """A stage's settings: its own table over the policy's."""
    model = STAGES[name].settings
    if name != "augment":
        return model.parse(inherit(model.pick(policy), own), f"{name}.")
    # Rewriting is another task than solving, so the reformulator takes the policy's model but not its sampling.
    values = inherit({key: policy[key] for key in (*Endpoint.model_fields, "grader", "seed") if key in policy}, own)
    checker = values.get("checker", {})
    if isinstance(checker, Mapping) and checker.get("model", values.get("model")) == policy.get("model"):
        # Checking with the policy's own prompt and sampling buys samples that `measure` then reuses.
        solving = {
            key: value for key, value in CheckerSettings.pick(policy).items() if key not in Endpoint.model_fields
        }
        values["checker"] = solving | dict(checker)
    return model.parse(values, "augment.")
