"""TRL's GRPOTrainer with a choice of advantage. TRL still generates, computes the loss and runs the loop."""

from typing import Any, get_args

import torch
from trl import GRPOTrainer

from hardset.errors import HardsetError
from hardset.settings import unknown
from hardset.train import advantages
from hardset.train.settings import Algorithm

__all__ = ["HardsetTrainer"]

_DGPO_NEEDS = {"loss_type": "dapo", "multi_objective_aggregation": "sum_then_normalize"}


def check_config(algorithm: Algorithm, config: Any) -> None:
    if algorithm not in get_args(Algorithm):
        raise unknown("algorithm", algorithm, get_args(Algorithm))
    for name, needed in _DGPO_NEEDS.items():
        if algorithm == "dgpo" and (found := getattr(config, name)) != needed:
            raise HardsetError(f"DGPO needs {name}='{needed}', found '{found}'")


class HardsetTrainer(GRPOTrainer):  # type: ignore[misc]
    """Takes GRPOTrainer's arguments, and `algorithm`. With DGPO, the first reward function is the accuracy.

    TRL has no public hook for advantages, so this overrides two private methods. tests/train holds both to account.
    """

    def __init__(self, *args: Any, algorithm: Algorithm = "grpo", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        check_config(algorithm, self.args)
        self.algorithm = algorithm

    def _calculate_rewards(self, *args: Any, **kwargs: Any) -> torch.Tensor:
        # [completions of all processes, reward functions], unweighted, with NaN for unscorable
        rewards: torch.Tensor = super()._calculate_rewards(*args, **kwargs)
        self._gathered_rewards = rewards
        return rewards

    def _generate_and_score_completions(self, inputs: Any) -> dict[str, Any]:
        batch: dict[str, Any] = super()._generate_and_score_completions(inputs)
        mode = "train" if self.model.training else "eval"
        group_size = self.num_generations if mode == "train" else self.num_generations_eval
        each = self._gathered_rewards.view(-1, group_size, len(self.reward_funcs))
        totals = (each * self.reward_weights.to(each.device)).nansum(2).masked_fill(each.isnan().all(2), torch.nan)
        valid = advantages.valid_groups(totals)
        self._metrics[mode]["live_groups"].append(valid.float().mean().item())
        if self.algorithm == "dgpo":
            values = advantages.dgpo(totals, accuracy=each[..., 0]).flatten()
            self._use(batch, values, counted=valid.repeat_interleave(group_size))
        return batch

    def _use(self, batch: dict[str, Any], values: torch.Tensor, counted: torch.Tensor) -> None:
        """Put in our advantages, and average the loss over the tokens of the `counted` completions only."""
        size, rank = len(batch["advantages"]), self.accelerator.process_index
        mine = slice(rank * size, (rank + 1) * size)  # a group may straddle two processes
        batch["advantages"] = values[mine]
        mask = batch["completion_mask"] * batch.get("tool_mask", 1)
        tokens = self.accelerator.gather(mask[counted[mine]].sum()).sum()
        # With no valid group only a KL term is left, and dividing that by nothing would blow it up.
        if tokens:
            batch["num_items_in_batch"] = tokens
        logged = self._logs["advantages"]
        for _ in range(min(len(values), len(logged))):
            logged.pop()
        logged.extend(values.tolist())
