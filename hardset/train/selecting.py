"""Letting a Selector choose the prompts of TRL's GRPOTrainer.

The data loader reads ahead of the rewards, so its batches are set aside, and the prompts are picked just before they
are sampled. Every process holds the same Selector and sees every group's rewards, so all pick alike.
"""

import json
from collections.abc import Hashable
from pathlib import Path
from typing import Any, TypeVar

import torch
from datasets import Dataset
from transformers.trainer_utils import PREFIX_CHECKPOINT_DIR

from hardset.errors import HardsetError
from hardset.selection import Selector
from hardset.train.mixed_rows import MixedRowsTrainer
from hardset.train.shuffler import Shuffler

T = TypeVar("T")
_STATE = "hardset_selector.json"


class SelectingTrainer(MixedRowsTrainer):
    def __init__(self, *arguments: Any, selector: Selector | None = None, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self.selector: Selector | Shuffler | None = selector
        self._picked: list[Hashable] = []
        """The prompts of all the processes, in the order of their groups."""
        self._row_of: dict[Hashable, int] = {}
        if selector is None:
            return
        if not (isinstance(self.train_dataset, Dataset) and "id" in self.train_dataset.column_names):
            raise HardsetError("with a selector, train_dataset must be a Dataset with an `id` column, and not a stream")
        for row, name in enumerate(self.train_dataset.with_format(None)["id"]):
            self._row_of.setdefault(name, row)

    def _chosen_inputs(self, inputs: Any) -> Any:
        """Return this process's share of the next prompts, in place of the loader's."""
        if self.selector is None or not self.model.training:
            return inputs
        wanted = len(inputs) * self.accelerator.num_processes // self.num_generations
        self._picked = []
        while len(self._picked) < wanted:  # a set that is smaller than a batch is repeated
            self._picked += self.selector.pick(min(wanted - len(self._picked), len(self.selector)))
        if missing := [name for name in self._picked if name not in self._row_of]:
            raise HardsetError(f"the selector picked {missing[0]!r}, which is no id of train_dataset")
        return self._own_inputs()

    def _own_inputs(self) -> list[Any]:
        """Return the rows of this process's completions. A group may straddle two processes."""
        names = self._own_share([name for name in self._picked for _ in range(self.num_generations)])
        return [self.train_dataset[self._row_of[name]] for name in names]

    def _own_share(self, of_all: list[T]) -> list[T]:
        size = len(of_all) // self.accelerator.num_processes
        return of_all[size * self.accelerator.process_index :][:size]

    def _learn_from(self, accuracy: torch.Tensor) -> None:
        """Give the selector the accuracy of every group of all the processes, as `[groups, group size]`."""
        if self.selector is not None and self.model.training:
            for name, rewards in zip(self._picked, accuracy.tolist(), strict=True):
                self.selector.update(name, rewards)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        """Save the selector's state, and then the trainer's, which comes last and marks a checkpoint as whole."""
        if self.selector is not None and self.args.should_save:
            folder = Path(self._get_output_dir(trial), f"{PREFIX_CHECKPOINT_DIR}-{self.state.global_step}")
            folder.mkdir(parents=True, exist_ok=True)
            (folder / _STATE).write_text(json.dumps(self.selector.state_dict()))
        super()._save_checkpoint(model, trial)

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        super()._load_optimizer_and_scheduler(checkpoint)
        if self.selector is not None and checkpoint and (state := Path(checkpoint, _STATE)).exists():
            self.selector.load_state_dict(json.loads(state.read_bytes()))
