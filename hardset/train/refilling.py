"""DAPO's dynamic sampling: generating further batches until a step has a full one of live groups.

The live groups are then handed to TRL as if it had just generated them, so everything after that is its own.
"""

from collections.abc import Hashable
from typing import Any, NamedTuple

import torch
from accelerate.utils import gather_object
from datasets import Dataset
from trl.data_utils import prepare_multimodal_messages

from hardset.errors import HardsetError
from hardset.train import advantages
from hardset.train.selecting import SelectingTrainer
from hardset.train.shuffler import Shuffler


class _Sampled(NamedTuple):
    """Holds one completion, as TRL's generation gives it. The last two fields are None unless vLLM made it."""

    tokens: list[int]
    logprobs: Any
    sampling_mask: Any


class _Group(NamedTuple):
    name: Hashable
    completions: list[_Sampled]
    rewards: torch.Tensor
    """The rewards, as `[group size, reward functions]`."""
    is_live: bool


class RefillingTrainer(SelectingTrainer):
    def __init__(self, *arguments: Any, refill: int = 0, **named: Any) -> None:
        """Set up the trainer. `refill` is the most further batches for a step."""
        super().__init__(*arguments, **named)
        self._refill = refill
        self._kept: list[_Group] = []
        """The groups that were kept, while TRL is being given them. At other times it is empty."""
        if not refill:
            return
        if self.tools or self.environment_factories or self.rollout_func or not isinstance(self.train_dataset, Dataset):
            raise HardsetError("refill needs a Dataset that is no stream, and no tools, environments or rollout_func")
        if self.selector is None:
            self.selector = Shuffler(len(self.train_dataset), self.args.seed)
            self._row_of = {row: row for row in range(len(self.train_dataset))}

    def _generate_and_score_completions(self, inputs: Any) -> dict[str, Any]:
        if not (self._refill and self.model.training):
            return super()._generate_and_score_completions(self._chosen_inputs(inputs))
        groups = self._one_batch(inputs)
        wanted = len(groups)
        while sum(group.is_live for group in groups) < wanted and len(groups) <= self._refill * wanted:
            groups += self._one_batch(inputs)
        metrics = self._metrics["train"]
        metrics["live_groups"].append(sum(group.is_live for group in groups) / len(groups))
        metrics["generated_batches"].append(len(groups) / wanted)
        # What is logged of generating is of all that was generated, and must not count the kept groups again.
        logged = {name: list(values) for name, values in metrics.items() if name.startswith(("completions/", "num_"))}
        tokens_seen = self.state.num_input_tokens_seen
        self._pending_extra_logs.clear()
        self._kept = sorted(groups, key=lambda group: not group.is_live)[:wanted]
        self._picked = [group.name for group in self._kept]
        try:
            return super()._generate_and_score_completions(self._own_inputs())
        finally:
            self._kept, self.state.num_input_tokens_seen = [], tokens_seen
            metrics.update(logged)

    def _generate_single_turn(self, *arguments: Any, **named: Any) -> Any:
        if not self._kept:
            return super()._generate_single_turn(*arguments, **named)
        own = self._own_share([each for group in self._kept for each in group.completions])
        return tuple(None if part[0] is None else list(part) for part in zip(*own, strict=True))

    def _kept_rewards(self) -> torch.Tensor | None:
        """Return the rewards of the kept groups, if it is those that are being scored, so that none is graded twice."""
        return torch.cat([group.rewards for group in self._kept]) if self._kept else None

    def _one_batch(self, loaded: Any) -> list[_Group]:
        """Generate and score the next prompts, and return the groups of all the processes."""
        inputs = self._chosen_inputs(loaded)
        prompts = [row["prompt"] for row in inputs]
        images = [row.get("images") or ([row["image"]] if row.get("image") is not None else []) for row in inputs]
        if any(images):
            prompts = [prepare_multimodal_messages(each, images=own) for each, own in zip(prompts, images, strict=True)]
        _, tokens, _, completions, logprobs, masks, *_ = self._generate(prompts)
        rewards = self._calculate_rewards(inputs, prompts, completions, tokens)
        rewards = rewards.view(-1, self.num_generations, rewards.shape[-1])
        self._learn_from(rewards[..., 0])
        blank = [None] * len(tokens)
        sampled = gather_object(list(map(_Sampled, tokens, logprobs or blank, masks or blank)))
        is_live, size = advantages.valid_groups(rewards[..., 0]).tolist(), self.num_generations
        return [
            _Group(name, sampled[place * size :][:size], rewards[place], is_live[place])
            for place, name in enumerate(self._picked)
        ]
