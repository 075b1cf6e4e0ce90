"""The commands that would make a set again, for its card. They name no local folder and no server."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from hardset.data.figures import StageFigures
from hardset.data.manifest import Manifest
from hardset.data.model_counts import short_name
from hardset.pipeline.by_source import public_name, public_names
from hardset.pipeline.own.stage import OwnStage
from hardset.pipeline.stages import stage_of
from hardset.review.copies import names_of_copies
from hardset.settings import Settings

EXECUTION_SETTINGS = {
    "store",
    "api_key_env",
    "concurrency",
    "timeout",
    "patience",
    "engine_options",
    "unsafe_no_sandbox",
}
"""The settings that change how the work is done, and not its result."""
EXECUTION_SETTINGS |= {"input_price", "output_price", "samples_per_request", "budget_tokens", "budget_dollars"}
EXECUTION_SETTINGS |= {"ray_address", "replicas", "shard", "grader_timeout", "outage_patience", "stream", "batch"}
_HASHED_ONLY_IF_SET = (
    "thinking_marks",
    "task",
    "options_column",
    "choice_gold",
    "choice_prompt",
    "gold_lists",
    "keep_instructions",
    "trust_input",
    "parent_columns",
    "amendments",
    "prior",
    "calibration_rows",
    "oracle",
    "trial",
    "certified_version",
    "one_line",
)
"""The settings that an earlier release lacked. The jobs of an array must agree even if some ran on that release."""


def commands(lineage: Sequence[Manifest]) -> str:
    """Return the shell commands that would run these stages again, each reading the output of the last."""
    input = public_name(lineage[0].input)
    lines, amendments = [], names_of_copies(lineage)
    for number, step in enumerate(lineage, 1):
        out = f"{number}-{step.stage}"
        step = step.model_copy(update={"settings": step.settings | {"amendments": amendments[number - 1]}})
        stage = stage_of(step)
        if isinstance(stage, OwnStage) or step.input.mixed:
            lines += _as_a_recipe(step, input, out)
            input = f"{out}/{step.stage}"
            continue
        settings = _public_settings(step)
        if stage.joins_rows_of and settings.get(stage.joins_rows_of):
            settings[stage.joins_rows_of] = input
            input = stage.joined_input(stage.figures.of(step))
        words = [["hardset", stage.name, input, "--out", out], *_options(stage.settings, settings)]
        if settings.get("prior") == [] and any(each.settings.get("prior") for each in lineage[: number - 1]):
            words.append(["--prior", ""])  # or it might take that of a stage before it
        lines.append(" \\\n  ".join(map(shlex.join, words)))
        input = out
    return "\n".join(lines)


def _public_settings(step: Manifest) -> dict[str, Any]:
    """Return a stage's settings with benchmarks by their names, and an earlier version without its path."""
    earlier = {"previous": "EARLIER_VERSION"} if step.settings.get("previous") else {}
    return step.settings | {"against": list(StageFigures.of(step).benchmarks or ())} | earlier


def _as_a_recipe(step: Manifest, input: str, out: str) -> list[str]:
    """Write a recipe for what no command can say: a user's stage, or sources that each have settings of their own."""
    lines = []
    for source, name in zip(step.input.mixed, public_names(step.input.mixed), strict=True):
        stated = {
            "name": source.name,
            "input": name,
            "weight": source.weight,
            "license": source.license,
            "dataset_revision": source.input.commit,
        }
        lines.append(["[[sources]]", *_toml_keys(stated | source.reading)])
    ours = _not_default(stage_of(step).settings, _public_settings(step))
    own = step.settings.get("options", {}) if "function" in step.settings else {}
    ours = {key: value for key, value in ours.items() if key not in ("options", "after")}
    lines.append([f"[{step.stage}]", *_toml_keys(without_folders(ours | own))])
    recipe = f"{out}.toml"
    writing = " \\\n  ".join(map(shlex.join, [["printf", "%s\\n"], *lines]))
    input_flag = [] if step.input.mixed else ["--input", input]
    running = ["hardset", "run", recipe, *input_flag, "--out", out]
    return [f"{writing} > {shlex.quote(recipe)}", shlex.join(running)]


def _not_default(model: type[Settings], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that bear on the rows and are not the default, as they may be shown."""
    found = {}
    for key, field in model.model_fields.items():
        value = values.get(key)
        default = list(field.default) if isinstance(field.default, tuple) else field.default
        if key not in EXECUTION_SETTINGS and value is not None and value != default:
            nested = model.table(key)
            found[key] = _not_default(nested, value) if nested else _public(key, value)
    return {key: value for key, value in found.items() if value != {}}


def _toml_keys(values: Mapping[str, Any]) -> list[str]:
    """Return a line of TOML for each key that has a value."""
    return [
        f"{key if key.isidentifier() and key.isascii() else _toml(key)} = {_toml(value)}"
        for key, value in values.items()
        if value is not None
    ]


def without_folders(value: Any) -> Any:
    """Return the value with each absolute path in it cut down to its last name."""
    if isinstance(value, list):
        return list(map(without_folders, value))
    if isinstance(value, dict):
        return {key: without_folders(item) for key, item in value.items()}
    return Path(value).name if isinstance(value, str) and value.startswith(("/", "~/")) else value


def bearing_on_rows(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that the jobs of an array must share. Each job may have a server of its own."""
    unset = {key for key in _HASHED_ONLY_IF_SET if not settings.get(key)}
    if not settings.get("target"):
        unset |= {"target", "tries", "harder_rungs"}
    if settings.get("settle") == "band":
        unset.add("settle")
    left_out = {*EXECUTION_SETTINGS, *unset, "base_url", "engine"}
    kept = {key: value for key, value in settings.items() if key not in left_out}
    return {key: bearing_on_rows(value) if key in ("checker", "policy") else value for key, value in kept.items()}


def _options(model: type[Settings], values: Mapping[str, Any], table: str = "") -> Iterator[list[str]]:
    """Give the words of a flag for each setting that bears on the rows and is not the default."""
    for key, field in model.model_fields.items():
        value, flag = values.get(key), "--" + key.replace("_", "-")
        default = list(field.default) if isinstance(field.default, tuple) else field.default
        if key in EXECUTION_SETTINGS or value is None or value == default:
            continue
        if nested := model.table(key):
            yield from _options(nested, value, f"{key}.")
        elif isinstance(value, dict):
            yield from (["--set", f"{table}{key}.{name}={_toml(item)}"] for name, item in value.items())
        elif key == "against":
            yield from ([flag, name] for name in value)
        elif table:
            yield ["--set", f"{table}{key}={_toml(_public(key, value))}"]
        elif isinstance(value, bool):
            yield [flag if value else f"--no-{flag.removeprefix('--')}"]
        else:
            shown = _public(key, value)
            yield [flag, ",".join(map(_plain, shown)) if isinstance(shown, list) else _plain(shown)]


def _public(key: str, value: Any) -> Any:
    """Return a setting's value as it may be shown, with no server's address and no model's folders."""
    if key == "base_url":
        return "SERVER_URL"
    if key == "prior":
        return list(map(short_name, value))
    return short_name(value) if key in ("model", "tokenizer", "oracle") else value


def _plain(value: Any) -> str:
    """Return a value as a flag takes it, with 2.0 as 2."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)
