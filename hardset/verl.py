"""Adaptive selection in verl, through two of its own settings. docs/export.md has the lines to pass it.

verl has no setting for the order of its prompts. So a dataset class hands out the selector's picks whatever rows it is
asked for, and a sampler of finished rollouts tells it their rewards.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import transfer_queue
from verl.trainer.ppo.v1.replay_buffer import ReplayBuffer
from verl.utils.dataset.rl_dataset import RLHFDataset

from hardset.data.problem import Problem
from hardset.errors import HardsetError
from hardset.selection import Selector
from hardset.train.starting_counts import selector_for

__all__ = ["AdaptiveDataset", "AdaptiveSampler"]

_EVIDENCE = (
    *("id", "source", "task_kind", "prefix", "parent_id"),
    *("rollouts", "successes", "mean_reward", "model_counts", "predicted_pass_rate"),
)
_GROUP_SIZE = 8
"""The assumed group size, as a dataset is not told verl's.

It only sets the unit in which the selector counts a streak of equal rewards.
"""


class AdaptiveDataset(RLHFDataset):  # type: ignore[misc]
    """This dataset hands out the selector's picks. It is for `data.custom_cls`.

    verl makes its validation set with the same class, and that one is left in order.
    """

    def __init__(self, data_files: Any, tokenizer: Any, config: Any, *others: Any, **named: Any) -> None:
        super().__init__(data_files, tokenizer, config, *others, **named)
        self.selector: Selector | None = None
        if data_files != config.train_files:
            return
        if config.val_files == config.train_files:
            raise HardsetError("adaptive selection needs data.val_files to differ from data.train_files")
        if config.dataloader_num_workers:
            raise HardsetError("adaptive selection needs data.dataloader_num_workers=0, as a worker learns no rewards")
        columns = self.dataframe.column_names
        if not {"id", "successes", "rollouts"} <= set(columns):
            raise HardsetError("adaptive selection needs the rows of `hardset export --format verl`")
        rows = self.dataframe.select_columns([name for name in _EVIDENCE if name in columns])
        problems = (Problem(question="", answer="", family_id=row["id"], **row) for row in rows)
        self.selector = selector_for(problems, {}, _GROUP_SIZE, config.get("seed") or 0)
        self._row_of = {name: row for row, name in enumerate(rows["id"])}

    def __getitems__(self, rows: Sequence[int]) -> list[dict[str, Any]]:
        if self.selector is not None:
            rows = [self._row_of[name] for name in self.selector.pick(len(rows))]
        return [self[row] for row in rows]

    def learn(self, groups: Iterable[str], extra_infos: Iterable[Mapping[str, Any]], rewards: Iterable[float]) -> None:
        """Take in a step's rollouts. Each has the name of its group, its row's `extra_info` and its reward."""
        assert self.selector is not None
        found = defaultdict(list)
        for group, extra_info, reward in zip(groups, extra_infos, rewards, strict=True):
            found[extra_info["id"], group].append(reward)
        # Rollouts end in any order, and the picks must not depend on it.
        for (name, _), group_rewards in sorted(found.items()):
            self.selector.update(name, group_rewards)

    def on_batch_end(self, batch: Any) -> None:
        """Learn from a step's rewards.

        verl's earlier trainer, that of `trainer.use_v1=False`, calls this after each step and needs no sampler.
        """
        rewards = batch.batch["token_level_scores"].sum(-1).tolist()
        self.learn(batch.non_tensor_batch["uid"], batch.non_tensor_batch["extra_info"], rewards)

    def state_dict(self) -> dict[str, Any]:
        """Return the selector's state, which verl's data loader keeps in each checkpoint."""
        return self.selector.state_dict() if self.selector is not None else {}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if self.selector is not None:
            self.selector.load_state_dict(state)


class AdaptiveSampler(ReplayBuffer):  # type: ignore[misc]
    """This sampler samples as verl's own does, and passes the rewards on to the dataset.

    It is for `trainer.v1.sampler.custom_sampler`.
    """

    def __init__(self, trainer_mode: str, *others: Any, **named: Any) -> None:
        if trainer_mode != "sync":
            raise HardsetError(f"adaptive selection needs trainer.v1.trainer_mode=sync, found {trainer_mode}")
        super().__init__(trainer_mode, *others, **named)

    def sample(self, global_steps: int, partition_id: str, batch_size: int) -> Any:
        dataset = self.refill_fn.__self__.train_dataset  # verl hands a sampler one method of its trainer, and no more
        if not hasattr(dataset, "learn"):
            raise HardsetError("AdaptiveSampler needs data.custom_cls.name=AdaptiveDataset")
        batch, metrics = super().sample(global_steps=global_steps, partition_id=partition_id, batch_size=batch_size)
        if partition_id == "train":
            fields = ["uid", "extra_info", "rm_scores"]
            found = transfer_queue.kv_batch_get(keys=batch.keys, partition_id=partition_id, select_fields=fields)
            rewards = [float(scores.sum()) for scores in found["rm_scores"]]
            dataset.learn(_values(found["uid"]), _values(found["extra_info"]), rewards)
        return batch, metrics


def _values(column: Iterable[Any]) -> list[Any]:
    """Return a column's plain values. TensorDict may wrap each value that is not a tensor."""
    return [getattr(value, "data", value) for value in column]
