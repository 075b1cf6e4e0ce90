"""One refilled step, in which a completion depends only on its prompt and its place in the group."""

import torch
from datasets import Dataset
from trl import GRPOConfig

from hardset.train.trainer import HardsetTrainer
from tests.support.steps import completion

LIVE = (2, 5, 9)
"""The prompts whose groups are live, of those numbered 1 to 9. A prompt is as many tokens long as its number."""


def one_step(model, folder, prompts=range(1, 10), processes=1, **options):
    """Return the gradient of three groups of four, and the trainer. With two processes, one group straddles them."""

    class Scripted(HardsetTrainer):
        def _tokenize_prompts(self, prompts):
            self.numbers = [len(prompt[0]["content"]) for prompt in prompts]
            return super()._tokenize_prompts(prompts)

        def _generate_single_turn(self, *arguments, **named):
            if self._kept:
                return super()._generate_single_turn(*arguments, **named)
            return [completion(4 * n + place % 4) for place, n in zip(places(), self.numbers, strict=True)], None, None

    def places():
        """Return the places of this process's share of the 12 completions."""
        share = 12 // processes
        return range(share * trainer.accelerator.process_index, 12)[:share]

    def reward(prompts, **_):
        trainer.graded += len(prompts)
        numbers = [len(prompt[0]["content"]) for prompt in prompts]
        return [float(n in LIVE and place % 4 < 1 + n % 3) for place, n in zip(places(), numbers, strict=True)]

    rows = [{"prompt": [{"role": "user", "content": "1" * n}]} for n in prompts]
    shape = {"num_generations": 4, "per_device_train_batch_size": 3, "gradient_accumulation_steps": 4 // processes}
    plain = {"use_cpu": True, "bf16": False, "optim": "sgd", "learning_rate": 1, "max_grad_norm": 0, "max_steps": 1}
    quiet = {"logging_steps": 1, "save_strategy": "no", "report_to": "none", "disable_tqdm": True}
    args = GRPOConfig(str(folder), max_completion_length=6, **shape | plain | quiet)
    trainer = Scripted(model, reward, args, Dataset.from_list(rows), **options)
    trainer.graded = 0
    before = torch.nn.utils.parameters_to_vector(trainer.model.parameters()).detach().clone()
    trainer.train()
    return before - torch.nn.utils.parameters_to_vector(trainer.model.parameters()).detach(), trainer
