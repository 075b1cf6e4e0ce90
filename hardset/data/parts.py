"""The jobs of an array, each of which did a part of a stage's rows, as one result."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce

from hardset.data.digest import digest
from hardset.data.figures import StageFigures
from hardset.data.manifest import Counts, Manifest, ModelUsage, Parts, Tokens, Usage
from hardset.errors import HardsetError


def job_of(manifest: Manifest) -> str:
    """Return a hash that all the jobs of one array share."""
    assert manifest.parts
    return digest([manifest.stage, manifest.input.fingerprint, manifest.parts.of, manifest.parts.settings])


def joined(manifests: Sequence[Manifest], figures: type[StageFigures]) -> Manifest:
    """Join the manifests of one array. Their files are named by part, so the rows keep the input's order."""
    manifests = sorted(manifests, key=lambda each: each.parts.done if each.parts else [])
    first = manifests[0]
    assert first.parts
    counts = [each.counts for each in manifests]
    costs = [each.cost for each in manifests if each.cost is not None]
    reasons = sum((Counter(each.reasons) for each in counts), Counter[str]())
    totals = {name: sum(getattr(each, name) for each in counts) for name in ("input", "added", "kept", "rejected")}
    done = [number for each in manifests if each.parts for number in each.parts.done]
    shards = [shard for each in manifests for shard in each.shards]
    uses = [use for each in manifests for use in each.models]
    roles = dict.fromkeys(use.role for use in uses)
    return first.model_copy(
        update={
            "settings": first.settings | {"shard": None},
            "parts": first.parts.model_copy(update={"done": sorted(done)}),
            "counts": Counts(**totals, reasons=dict(reasons.most_common())),
            "tokens": Usage(**_tokens([each.tokens for each in manifests])),
            "cost": sum(costs) if costs else None,
            "models": [_use([use for use in uses if use.role == role]) for role in roles],
            "stats": figures.merged(list(map(figures.of, manifests)), counts).model_dump(mode="json"),
            "notes": _notes(manifests),
            "shards": sorted(shards, key=lambda shard: shard.path),
        }
    )


def check_whole(where: object, parts: Parts | None) -> None:
    """Raise HardsetError if the rows of some job of the array are missing."""
    if not parts:
        return
    missing = sorted(set(range(parts.of)) - set(parts.done))
    if not missing:
        return
    listing = ", ".join(f"{number}/{parts.of}" for number in missing[:12])
    if len(missing) > 12:
        listing += ", ..."
    if 0 in missing:
        listing += f" ({parts.of}/{parts.of} is 0/{parts.of})"
    raise HardsetError(f"{where} lacks the rows of --shard {listing}; run those, or wait for them to end")


def _tokens(usages: Sequence[Usage]) -> dict[str, Tokens]:
    return {name: reduce(Tokens.__add__, (getattr(each, name) for each in usages)) for name in Usage.model_fields}


def _use(uses: Sequence[ModelUsage]) -> ModelUsage:
    cost = None if uses[0].cost is None else sum(use.cost or 0 for use in uses)
    return uses[0].model_copy(update={**_tokens(uses), "cost": cost})


def _notes(manifests: Iterable[Manifest]) -> list[str]:
    """Return the jobs' notes without repeats. A note with a number in it is marked with its shard."""
    notes = []
    for manifest in manifests:
        shard = manifest.settings.get("shard")
        for note in manifest.notes:
            has_a_number = any(map(str.isdigit, note))
            notes.append(f"Shard {shard}: {note}" if shard and has_a_number else note)
    return list(dict.fromkeys(notes))
