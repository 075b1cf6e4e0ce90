"""What a stage that runs alone takes from the manifest of its input."""

import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from hardset.pipeline.stages import stage_of
from hardset.rollout.settings import INHERITED_SETTINGS, Prompting

if TYPE_CHECKING:
    from hardset.data.manifest import Manifest

log = logging.getLogger("hardset")


def inherited_settings(manifest: "Manifest", values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the prompt and sampling that the input was measured with, so that every stage puts a problem the same way.

    Servers, keys and graders are never taken from a manifest: the folder may be someone else's.
    """
    if (policy := manifest.policy) is None:
        return {}
    if policy.grader and policy.grader != values.get("grader"):
        log.warning("the input was measured with --grader %s; pass that to keep one reward throughout", policy.grader)
    names = set(INHERITED_SETTINGS)
    is_same_model = values.get("model") == policy.model
    if is_same_model and (values.get("base_url") or values.get("engine") == "openai"):
        names |= {"revision", "extra_body"}
    handed = {key: value for key, value in policy.settings.items() if key in names and value is not None}
    if not is_same_model:
        return handed
    with_priors = [step.settings for step in manifest.lineage() if step.policy == policy and "prior" in step.settings]
    priors = {"prior": with_priors[-1]["prior"]} if with_priors else {}
    return handed | priors | {"model": policy.model}


def prompts_not_inherited(manifest: "Manifest") -> dict[str, Any]:
    """Return the prompts that an export was given, and that its rows were not measured with."""
    if not stage_of(manifest).writes_card:
        return {}
    handed = Prompting().model_dump() | (manifest.policy.settings if manifest.policy else {})
    return {key: value for key, value in Prompting.pick(manifest.settings).items() if value != handed[key]}
