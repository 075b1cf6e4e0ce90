"""One step of a trainer on fixed completions. As a script under torchrun, it saves the step's gradient."""

import sys

import torch
from datasets import Dataset
from trl import GRPOConfig

from hardset.train.trainer import HardsetTrainer

REWARDS = [[1, 0, 0, 0], [1, 1, 1, 1], [1, 1, 0, 1], [0, 0, 0, 0], [0, 1, 1, 0]]
STYLE = [[0, 0, 1, 0], [0, 0, 0, 0], [1, None, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0]]


def completion(place):
    """Return a completion as the tiny model's tokens. They differ in length, and every seventh is cut off."""
    digits = [3 + (place * step) % 3 for step in range(1, 6)]
    return [*digits, 3] if place % 7 == 6 else [*digits[: 1 + place % 5], 1]


def one_step(trainer_class, model, folder, rewards=(REWARDS,), config=None, processes=1, size=5, **options):
    """Return the gradient, read off plain SGD at rate 1, and the trainer.

    With two processes, one group straddles them.
    """

    class Scripted(trainer_class):
        passed = 0

        def _generate_single_turn(self, prompt_ids, *_, **__):
            return [completion(place) for place in places()], None, None

        def _compute_loss(self, model, inputs):
            self.passed += len(inputs["advantages"])
            return super()._compute_loss(model, inputs)

    def places():
        """Return the places of this process's share of the 20 completions."""
        share = 20 // processes
        return range(share * trainer.accelerator.process_index, 20)[:share]

    def function(table):
        return lambda **_: [table[place // 4][place % 4] for place in places()]

    rows = [{"prompt": [{"role": "user", "content": "1" * (n + 1)}], "prefix": "2" if n == 1 else ""} for n in range(5)]
    shape = {
        "num_generations": 4,
        "per_device_train_batch_size": size,
        "gradient_accumulation_steps": 20 // size // processes,
    }
    plain = {"use_cpu": True, "bf16": False, "optim": "sgd", "learning_rate": 1, "max_grad_norm": 0, "max_steps": 1}
    quiet = {"logging_steps": 1, "save_strategy": "no", "report_to": "none", "disable_tqdm": True}
    settings = shape | plain | quiet | {"max_completion_length": 6, "shuffle_dataset": False} | (config or {})
    args = GRPOConfig(str(folder), **settings)
    trainer = Scripted(model, list(map(function, rewards)), args, Dataset.from_list(rows), **options)
    before = torch.nn.utils.parameters_to_vector(trainer.model.parameters()).detach().clone()
    trainer.train()
    return before - torch.nn.utils.parameters_to_vector(trainer.model.parameters()).detach(), trainer


if __name__ == "__main__":
    model, folder, *names = sys.argv[1:]
    for name in names:
        gradient, trainer = one_step(
            HardsetTrainer, model, folder, (REWARDS, STYLE), processes=2, size=1 if name == "gpg" else 5, algorithm=name
        )
        assert trainer.accelerator.num_processes == 2
        if trainer.is_world_process_zero():
            torch.save((gradient, trainer.state.log_history[0]), f"{folder}/{name}.pt")
    from tests.support import refilling

    gradient, trainer = refilling.one_step(model, folder, processes=2, refill=2, algorithm="dgpo")
    if trainer.is_world_process_zero():
        torch.save(gradient, f"{folder}/refilled.pt")
