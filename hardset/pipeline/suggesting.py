"""The command to type next, with the same model, server and cap."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hardset.curate.stage import AnyStage, Suggestion, beside
from hardset.errors import HardsetError
from hardset.pipeline.handing_on import prompts_not_inherited
from hardset.pipeline.stages import STAGES, stage_of
from hardset.rollout.settings import Endpoint, Model, Prompting
from hardset.settings import Settings

if TYPE_CHECKING:
    from hardset.data.manifest import Manifest

_CONNECTION = ["model", "revision", "engine", "base_url", "api_key_env", "ray_address", "replicas", "concurrency"]
_CONNECTION += ["input_price", "output_price", "budget_tokens", "budget_dollars", "send_seed", "engine_options"]


def next_command(folder: Path, manifest: "Manifest") -> str | None:
    """Return the command that usually follows this stage, or None if there is none or the stage kept no rows."""
    suggestion = stage_of(manifest).suggestion(folder, manifest) if manifest.counts.kept else None
    return as_a_command(suggestion, folder, manifest) if suggestion else None


def as_a_command(suggestion: Suggestion, folder: Path, manifest: "Manifest") -> str:
    """Write out a suggestion of the stage that left this folder and manifest."""
    words: list[object] = ["hardset", suggestion.command, suggestion.input]
    options = suggestion.options
    if stage := STAGES.get(suggestion.command):
        out = suggestion.out or folder.parent / stage.name
        is_taken = out == folder or (not suggestion.out and _holds_another_set(out, suggestion.input))
        words += ["--out", beside(folder, stage.name) if is_taken else out]
        if suggestion.repeats:
            options = _not_at_their_defaults(manifest, stage.settings)
        options = options or _to_reach_the_policy(manifest, stage.settings) | _group_size_of(stage, manifest)
    for key, value in {**(options or {}), **suggestion.changes}.items():
        words += _as_flag(key, value)
    return shlex.join(map(str, words))


def _holds_another_set(out: Path, input: Path) -> bool:
    """Say whether writing to a folder would replace rows that were made from some other input."""
    from hardset.data.manifest import Manifest

    try:
        earlier = Manifest.read(out)
    except HardsetError:  # it is damaged, or of a later release
        return True
    return earlier is not None and not earlier.input.is_at(input)


def _group_size_of(stage: AnyStage, manifest: "Manifest") -> dict[str, Any]:
    """Return the group size that the stage was given when it last ran on these rows, so that its figures compare."""
    earlier = [step for step in manifest.lineage() if step.stage == stage.name]
    given = _not_at_their_defaults(earlier[-1], stage.settings) if earlier else {}
    return {"group_size": given.get("group_size")}


def _not_at_their_defaults(manifest: "Manifest", settings: type[Settings]) -> dict[str, Any]:
    defaults = settings().model_dump(mode="json")
    return {key: value for key, value in manifest.settings.items() if key in defaults and value != defaults[key]}


def _to_reach_the_policy(manifest: "Manifest", wanted: type[Settings]) -> dict[str, Any]:
    """Return the options that reach the policy, as far as the next stage has a use for them.

    They are taken from the last stage that used the policy.
    """
    used = [step for step in manifest.lineage() if stage_of(step).model_is_policy and step.settings.get("model")]
    policy = used[-1].settings if used else {"model": "MODEL"}
    options = {"grader": manifest.own_grader}
    if issubclass(wanted, Prompting):
        options |= prompts_not_inherited(manifest)
    if issubclass(wanted, Endpoint):
        defaults = Endpoint().model_dump()
        return options | {key: policy[key] for key in _CONNECTION if key in policy and policy[key] != defaults.get(key)}
    if issubclass(wanted, Model):
        is_a_providers = policy.get("engine") == "openai" or policy.get("output_price")  # its weights cannot be had
        options["model"] = "MODEL" if is_a_providers else policy["model"]
    return options


def _as_flag(key: str, value: Any) -> list[object]:
    """Return the words that give a setting this value on the command line."""
    flag = key.replace("_", "-")
    if isinstance(value, dict):
        return [word for name, item in value.items() for word in ("--set", f"{key}.{name}={item}")]
    if isinstance(value, list):
        return [f"--{flag}", ",".join(map(str, value))] if value else []
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    return [] if value is None else [f"--{flag}", value]
