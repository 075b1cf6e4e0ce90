"""TRL's GRPOTrainer with a choice of algorithm. TRL still generates, computes the loss and runs the loop."""

import logging
import math
from collections.abc import Mapping
from copy import copy
from typing import Any

import torch
from trl import GRPOConfig
from trl.rewards import get_soft_overlong_punishment

from hardset.selection import Selector
from hardset.train import advantages, algorithms, health, skipping
from hardset.train.refilling import RefillingTrainer

__all__ = ["HardsetTrainer"]

log = logging.getLogger("hardset")


class HardsetTrainer(RefillingTrainer):
    """Trains as GRPOTrainer does, with its arguments and a choice of algorithm.

    The first reward function is taken to be the accuracy.
    `algorithm` brings its own settings for those that `args` has at TRL's defaults, unless `keep_args` is set.
    `selector` picks each step's prompts by their `id`, and learns from their accuracy. `refill` is the most further
    batches that a step generates, to fill itself with live groups.
    TRL has no public hook for advantages, so this overrides private methods. The tests hold each to account.
    """

    reward_funcs: list[Any]
    reward_func_names: list[str]
    reward_processing_classes: list[Any]
    reward_weights: torch.Tensor

    def __init__(
        self,
        model: Any,
        reward_funcs: Any = None,
        args: Any = None,
        *others: Any,
        algorithm: str = "grpo",
        advantage_options: Mapping[str, Any] | None = None,
        keep_args: bool = False,
        selector: Selector | None = None,
        refill: int = 0,
        **named: Any,
    ) -> None:
        self.algorithm, self._options = algorithm, dict(advantage_options or {})
        args = copy(args) if args else GRPOConfig()
        for key, value in algorithms.find(algorithm).defaults.items():
            if not keep_args and getattr(args, key) == getattr(GRPOConfig, key):
                setattr(args, key, value)
        algorithms.check(algorithm, self._options, args)
        super().__init__(model, reward_funcs, args, *others, selector=selector, refill=refill, **named)
        self._penalises_length = algorithm == "dapo" and bool(self.max_completion_length)
        if self._penalises_length:  # over the last fifth of the limit, as in the paper
            penalty = get_soft_overlong_punishment(self.max_completion_length, self.max_completion_length // 5 or 1)
            self.reward_funcs = [*self.reward_funcs, penalty]
            self.reward_func_names = [*self.reward_func_names, "overlong"]
            self.reward_processing_classes = [*self.reward_processing_classes, None]
            self.reward_weights = torch.cat([self.reward_weights, torch.ones(1)])
        self._warned: set[str] = set()

    def _calculate_rewards(self, inputs: Any, prompts: Any, completions: Any, tokens: Any) -> torch.Tensor:
        # [completions of all processes, reward functions], unweighted, with NaN for unscorable
        if (kept := self._kept_rewards()) is not None:
            self._gathered_rewards = kept
            return kept
        rewards: torch.Tensor = super()._calculate_rewards(inputs, prompts, completions, tokens)
        if self._penalises_length:  # a length alone does not make a completion scorable
            rewards[rewards[:, :-1].isnan().all(1)] = torch.nan
        self._gathered_rewards = rewards
        for row, own, accuracy in zip(inputs, tokens, self._of_this_process(rewards)[:, 0].tolist(), strict=True):
            self._log_metric("completions/looping_ratio", health.is_looping(own))
            if not math.isnan(accuracy):
                self._log_metric("accuracy", accuracy)
                self._log_metric("accuracy/guided" if row.get("prefix") else "accuracy/unguided", accuracy)
        return rewards

    def _generate_and_score_completions(self, inputs: Any) -> dict[str, Any]:
        batch: dict[str, Any] = super()._generate_and_score_completions(inputs)
        mode = "train" if self.model.training else "eval"
        group_size = self.num_generations if mode == "train" else self.num_generations_eval
        each = self._gathered_rewards.view(-1, group_size, len(self.reward_funcs))
        totals = (each * self.reward_weights.to(each.device)).nansum(2).masked_fill(each.isnan().all(2), torch.nan)
        valid = advantages.valid_groups(totals)
        if not (self._refill and mode == "train"):  # refilling has done both, for all that it generated
            self._learn_from(each[..., 0])
            self._metrics[mode]["live_groups"].append(valid.float().mean().item())
        if algorithms.find(self.algorithm).is_stock:
            return batch
        accuracy = {"accuracy": each[..., 0]} if "accuracy" in algorithms.keywords(self.algorithm) else {}
        values = getattr(advantages, self.algorithm)(totals, **accuracy, **self._options).flatten()
        batch["advantages"] = self._of_this_process(values)
        logged = self._logs["advantages"]
        for _ in range(min(len(values), len(logged))):
            logged.pop()
        logged.extend(values.tolist())
        if self.algorithm == "gpg":  # the ratio is then 1, and nothing is clipped
            batch.pop("old_per_token_logps", None)
        if self.algorithm == "dgpo":  # its loss is a mean over the tokens of the valid groups
            own = skipping.loss_tokens(batch)[self._of_this_process(valid.repeat_interleave(group_size))].sum()
            # With no valid group only a KL term is left, and dividing that by nothing would blow it up.
            if tokens := self.accelerator.gather(own).sum():
                batch["num_items_in_batch"] = tokens
        return batch

    def compute_loss(self, model: Any, inputs: Any, *others: Any, **named: Any) -> Any:
        scale = 1.0
        if self.model.training and skipping.is_safe(self):
            # Every process keeps as many, as TRL gathers a figure for each completion.
            size = int(self.accelerator.gather(skipping.live(inputs).sum()).max())
            # A step's last pass is always made: the optimizer treats no gradient and a gradient of 0 differently.
            # Sharded training counts on every pass.
            if not (size or self.accelerator.sync_gradients or self.is_deepspeed_enabled or self.is_fsdp_enabled):
                return torch.zeros((), device=self.accelerator.device, requires_grad=True)
            if size < len(inputs["advantages"]):
                inputs, scale = skipping.without_dead_completions(inputs, max(size, 1), self.loss_type)
        return super().compute_loss(model, inputs, *others, **named) * scale

    def log(self, logs: dict[str, float], *others: Any, **named: Any) -> None:
        super().log(logs, *others, **named)
        history = [step for step in self.state.log_history if "live_groups" in step]
        if len(history) < health.WINDOW:
            return
        for name, text in health.concerns(history):
            if name not in self._warned and self.accelerator.is_main_process:
                self._warned.add(name)
                log.warning("step %d: %s", self.state.global_step, text)

    def _of_this_process(self, gathered: torch.Tensor) -> torch.Tensor:
        """Return this process's share of a tensor that was gathered from all. A group may straddle two processes."""
        return gathered.chunk(self.accelerator.num_processes)[int(self.accelerator.process_index)]
