"""The seam with TRL, through the real GRPOTrainer."""

import pytest
import torch
from datasets import Dataset
from transformers import AutoModelForCausalLM
from trl import GRPOConfig, GRPOTrainer

from hardset import HardsetError
from hardset.train.trainer import HardsetTrainer

REWARDS = [[1, 0, 0, 0], [1, 1, 1, 1], [1, 1, 0, 1], [0, 0, 0, 0]]


def one_step(trainer_class, model, folder, rewards=REWARDS, config=None, **options):
    """The gradient of one step, read off plain SGD at rate 1; the rollouts that it came from; and the trainer."""
    rollouts = []

    def accuracy(prompts, completion_ids, group, **_):
        rollouts.extend(zip(prompts, completion_ids, strict=True))
        return [rewards[number][position % 4] for position, number in enumerate(group)]

    rows = [{"prompt": [{"role": "user", "content": "1" * (group + 1)}], "group": group} for group in range(4)]
    args = GRPOConfig(
        str(folder),
        use_cpu=True,
        bf16=False,
        max_steps=1,
        num_generations=4,
        per_device_train_batch_size=4,
        gradient_accumulation_steps=4,
        max_completion_length=6,
        shuffle_dataset=False,
        optim="sgd",
        learning_rate=1,
        max_grad_norm=0,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        **config or {},
    )
    trainer = trainer_class(model, accuracy, args, Dataset.from_list(rows), **options)
    before = torch.nn.utils.parameters_to_vector(trainer.model.parameters()).detach().clone()
    trainer.train()
    return before - torch.nn.utils.parameters_to_vector(trainer.model.parameters()).detach(), rollouts, trainer


def test_grpo_gives_stock_trls_gradient(tiny_model, tmp_path):
    stock, _, _ = one_step(GRPOTrainer, tiny_model, tmp_path)
    ours, _, trainer = one_step(HardsetTrainer, tiny_model, tmp_path, algorithm="grpo")
    assert stock.abs().max() > 0.01
    torch.testing.assert_close(ours, stock)
    assert trainer.state.log_history[0]["live_groups"] == 0.5


def test_dgpo_gives_the_gradient_of_the_papers_objective(tiny_model, tmp_path):
    ours, rollouts, trainer = one_step(HardsetTrainer, tiny_model, tmp_path, algorithm="dgpo")

    model = AutoModelForCausalLM.from_pretrained(tiny_model)
    weights = dict(zip((0, 2), 2 * torch.tensor([-0.25 / 2, -0.75 / 2]).softmax(0), strict=True))
    total, tokens, advantages = 0, 0, [0.0] * 16
    for position, (prompt, completion) in enumerate(rollouts):
        group, rewards = position // 4, torch.tensor(REWARDS[position // 4], dtype=torch.float32)
        if group in weights:
            centred = rewards - rewards.mean()
            advantages[position] = weights[group] * centred[position % 4] / (centred.abs().mean() + 1e-4 / 4)
            ids = trainer.processing_class.apply_chat_template(prompt, return_dict=False) + completion
            logps = model(torch.tensor([ids])).logits[0, -len(completion) - 1 : -1].log_softmax(-1)
            total -= advantages[position] * logps[range(len(completion)), completion].sum()
            tokens += len(completion)
    (total / tokens).backward()
    expected = torch.nn.utils.parameters_to_vector(parameter.grad for parameter in model.parameters())
    assert expected.abs().max() > 0.01
    torch.testing.assert_close(ours, expected, atol=1e-5, rtol=1e-3)
    assert list(trainer._logs["advantages"]) == pytest.approx([float(value) for value in advantages], abs=1e-5)


def test_a_batch_with_nothing_to_learn_moves_nothing(tiny_model, tmp_path):
    rewards = [[0] * 4, [1] * 4, [None] * 4, [1, None, 1, 1]]
    gradient, _, _ = one_step(HardsetTrainer, tiny_model, tmp_path, rewards, algorithm="dgpo")
    assert not gradient.any()


def test_settings_that_would_not_be_dgpo_are_refused(tiny_model, tmp_path):
    with pytest.raises(HardsetError, match="DGPO needs loss_type='dapo'"):
        one_step(HardsetTrainer, tiny_model, tmp_path, config={"loss_type": "grpo"}, algorithm="dgpo")
    with pytest.raises(HardsetError, match="nearest is 'dgpo'"):
        one_step(HardsetTrainer, tiny_model, tmp_path, algorithm="dpgo")
