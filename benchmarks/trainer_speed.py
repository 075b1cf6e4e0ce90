"""The time of a training step beside stock TRL's, with every group live, with half dead, and with three quarters.

    python benchmarks/trainer_speed.py [PAIRS]

One trainer changes its class from step to step, so both sides have the same model, prompts and completions, and the
machine's drift falls on both. The learning part is all but generating and scoring: forward, backward and optimizer.
"""

import sys
import time
from statistics import median
from tempfile import TemporaryDirectory

import torch
from datasets import Dataset
from transformers import PrinterCallback, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from hardset.train.trainer import HardsetTrainer

GROUPS, SIZE = 4, 4


class Timed:
    def _generate_and_score_completions(self, inputs):
        torch.manual_seed(0)
        start = time.perf_counter()
        batch = super()._generate_and_score_completions(inputs)
        self.generating = time.perf_counter() - start
        torch.manual_seed((self.state.global_step - 1) // 2)  # a pair shuffles alike
        return batch


class Stock(Timed, GRPOTrainer):
    pass


class Ours(Timed, HardsetTrainer):
    pass


class Turns(TrainerCallback):
    """This times each step. After one step to warm up, steps come in pairs, and the two take turns to go first."""

    def __init__(self, trainer):
        self.trainer, self.times = trainer, {Stock: [], Ours: []}

    def on_step_begin(self, args, state, control, **_):
        self.trainer.__class__ = Ours if state.global_step % 4 in (0, 1) else Stock
        self.start = time.perf_counter()

    def on_step_end(self, args, state, control, **_):
        whole = time.perf_counter() - self.start
        if state.global_step > 1:
            self.times[type(self.trainer)].append({"step": whole, "learning part": whole - self.trainer.generating})


def compare(dead, pairs, folder):
    def reward(completions, **_):
        return [float(place % SIZE == 0 and place // SIZE >= dead) for place in range(len(completions))]

    steps = 1 + 2 * pairs
    rows = [
        {"prompt": [{"role": "user", "content": f"Explain how to add {17 * n + 20} and 58."}]} for n in range(GROUPS)
    ]
    shape = {"num_generations": SIZE, "per_device_train_batch_size": 8, "gradient_accumulation_steps": 2}
    plain = {"use_cpu": True, "bf16": False, "activation_checkpointing": False, "shuffle_dataset": False}
    quiet = {"save_strategy": "no", "logging_strategy": "no", "report_to": "none", "disable_tqdm": True}
    args = GRPOConfig(folder, max_steps=steps, max_completion_length=16, learning_rate=0, **shape, **plain, **quiet)
    trainer = Ours(
        "HuggingFaceTB/SmolLM2-135M-Instruct", reward, args, Dataset.from_list(rows * steps), algorithm="dgpo"
    )
    turns = Turns(trainer)
    trainer.add_callback(turns)
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    for part in ("step", "learning part"):
        ratios = [stock[part] / ours[part] for stock, ours in zip(turns.times[Stock], turns.times[Ours], strict=True)]
        print(
            f"{dead} of {GROUPS} groups dead, {part}: {median(ratios):.3f} times as fast as stock TRL's "
            f"{median(each[part] for each in turns.times[Stock]):.1f} s (from {min(ratios):.3f} to {max(ratios):.3f})"
        )


if __name__ == "__main__":
    for count in (0, 2, 3):
        with TemporaryDirectory() as scratch:
            compare(count, int(sys.argv[1]) if sys.argv[1:] else 8, scratch)
