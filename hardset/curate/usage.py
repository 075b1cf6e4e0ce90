"""How to train on an export with the reward that its rows were measured with, for its card."""

from typing import Any

from hardset.data.manifest import Manifest
from hardset.verify.settings import Grading


def reward_usage(export: Manifest, longest_prompt: int, folder: str) -> str:
    """Return the trainer's settings or code. `folder` leads from the card to the export."""
    given = export.settings | {"grader": export.own_grader}
    options = {
        name: given[name]
        for name, field in Grading.model_fields.items()
        if name != "unsafe_no_sandbox" and given.get(name, field.default) != field.default
    }
    if export.settings["format"] == "verl":
        return _for_verl(export, options, longest_prompt, folder)
    name = "reward" if export.settings["format"] == "trl" else "open_r1_reward"
    bound = "".join(f", {key}={value!r}" for key, value in options.items())
    imports = f"from hardset.verify import {name}\n\n"
    if bound:
        imports = f"from functools import partial\n{imports}"
    function = f"partial({name}{bound})" if bound else name
    if name == "reward":
        return f"{imports}trainer = GRPOTrainer(model, reward_funcs={function}, train_dataset=problems)"
    return f"{imports}reward_funcs = [{function}]  # with dataset_prompt_column: problem"


def _for_verl(export: Manifest, options: dict[str, Any], longest_prompt: int, folder: str) -> str:
    lines = []
    for split, key in (("train", "train_files"), ("validation", "val_files")):
        if paths := [folder + shard.path for shard in export.shards if shard.path.startswith(f"data/{split}")]:
            lines.append(f"data.{key}=[{','.join(paths)}]")
    lines.append(f"data.max_prompt_length={max(512, round(longest_prompt * 1.2))}")
    if export.policy and "max_tokens" in export.policy.settings:
        lines.append(f"data.max_response_length={export.policy.settings['max_tokens']}")
    function = "reward.custom_reward_function"
    lines += [f"{function}.path=pkg://hardset.verify", f"{function}.name=verl_reward"]
    lines += [f"+{function}.reward_kwargs.{name}={value}" for name, value in options.items()]
    return "\n".join(lines)
