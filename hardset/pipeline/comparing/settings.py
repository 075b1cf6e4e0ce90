"""Which settings differ between two sets, of those that bear on the rows."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from hardset.data.figures import StageFigures
from hardset.data.manifest import Manifest
from hardset.data.model_counts import short_name
from hardset.pipeline.by_source import public_name
from hardset.pipeline.comparing.sides import Side
from hardset.pipeline.reproduce import EXECUTION_SETTINGS, without_folders
from hardset.pipeline.stages import stage_of
from hardset.settings import Settings, is_secret

_WITHOUT_BEARING = {*EXECUTION_SETTINGS, "base_url", "engine", "shard_mb"}
"""The settings that do not bear on the rows. A server's address is also left out because it may hold a password."""


@dataclass(frozen=True)
class SettingChange:
    """This is one setting whose value differs between the two sets."""

    stage: str
    key: str | None
    """The setting's name, dotted for a nested table.

    It is None for a stage that only one side ran: the values then say which did.
    """
    before: Any
    after: Any


def setting_changes(a: Side, b: Side) -> list[SettingChange]:
    """Compare each stage with the other side's stage of the same name."""
    before, after = _by_name(a), _by_name(b)
    changes: list[SettingChange] = []
    for name in dict.fromkeys([*after, *before]):
        if name in before and name in after:
            changes += _between(name, before[name], after[name])
        else:
            changes.append(SettingChange(name, None, name in before, name in after))
    return changes


def policy_identity(manifest: Manifest) -> str | None:
    """Return the identity of the model whose pass rates the manifest's rows have."""
    key = manifest.policy.key if manifest.policy else None
    measuring = (step for step in manifest.lineage() if step.policy and step.policy.key == key)
    return next((use.identity for step in measuring for use in step.models if use.role == "policy"), None)


def _by_name(side: Side) -> dict[str, Manifest]:
    """Return each stage's manifest by its name. One that ran twice, by two commands, is numbered as in a recipe."""
    seen: Counter[str] = Counter()
    found = {}
    for manifest in (*(step.manifest for step in side.steps), *side.later):
        name = manifest.stage
        while name in found:
            seen[manifest.stage] += 1
            name = f"{manifest.stage}-{seen[manifest.stage] + 1}"
        found[name] = manifest
    return found


def _between(stage: str, a: Manifest, b: Manifest) -> Iterator[SettingChange]:
    """Give the settings and model identities that differ between two runs of a stage. Secrets are hidden."""
    before, after = (dict(_flat(_as_compared(each), stage_of(each).settings)) for each in (a, b))
    changed = [key for key in dict.fromkeys([*after, *before]) if before.get(key) != after.get(key)]
    for key in changed:
        if any(map(is_secret, key.split("."))):
            yield SettingChange(stage, key, "(hidden)", "(hidden)")
        else:
            yield SettingChange(stage, key, before.get(key), after.get(key))
    earlier = {use.role: use for use in a.models}
    for use in b.models:  # other weights under one name
        old = earlier.get(use.role)
        if old and short_name(old.model) == short_name(use.model) and old.identity != use.identity:
            yield SettingChange(stage, f"{use.role} identity", old.identity, use.identity)


def _as_compared(manifest: Manifest) -> dict[str, Any]:
    """Return the settings with the sources', and with benchmarks by name and amendments by count, not by path."""
    benchmarks = StageFigures.of(manifest).benchmarks
    sources = {
        each.name: {"input": public_name(each.input), "weight": each.weight, "license": each.license, **each.reading}
        for each in manifest.input.mixed
    }
    amended = StageFigures.of(manifest).amendments
    by_content = {"sources": sources, "amendments": amended.decisions if amended else {}}
    by_name = {"against": list(benchmarks)} if benchmarks else {}
    return manifest.settings | by_name | by_content


def _flat(values: Mapping[str, Any], model: type[Settings], start: str = "") -> Iterator[tuple[str, Any]]:
    """Give the settings by dotted key. One that an earlier release lacked has its default."""
    defaults = {
        key: _as_stored(field.get_default(call_default_factory=True))
        for key, field in model.model_fields.items()
        if not field.is_required()
    }
    for key, value in (defaults | dict(values)).items():
        if key in _WITHOUT_BEARING:
            continue
        if isinstance(value, Mapping) and (nested := model.table(key)):
            yield from _flat(value, nested, f"{start}{key}.")
        else:
            yield from _leaves(start + key, value)


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Give each value in a nested mapping by its dotted key, without the folders of any path."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _leaves(f"{key}.{name}", item)
    else:
        is_a_model = key.rpartition(".")[2] in ("model", "tokenizer") and isinstance(value, str)
        yield key, short_name(value) if is_a_model else without_folders(value)


def _as_stored(default: Any) -> Any:
    """Return a default as it would stand in a manifest."""
    if isinstance(default, Settings):
        return default.model_dump(mode="json")
    return list(default) if isinstance(default, tuple) else default
