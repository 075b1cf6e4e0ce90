"""The seam with TRL, through the real GRPOTrainer."""

import subprocess
import sys

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import GRPOTrainer
from trl.rewards import get_soft_overlong_punishment

from hardset import HardsetError
from hardset.train import advantages, health
from hardset.train.algorithms import ALGORITHMS
from hardset.train.trainer import HardsetTrainer
from tests.support import refilling
from tests.support.files import ROOT
from tests.support.steps import REWARDS, STYLE, completion, one_step

LENGTHS = torch.tensor([len(completion(place)) for place in range(20)]).view(5, 4)
ACCURACY = torch.tensor(REWARDS, dtype=torch.float32)
TOTALS = ACCURACY + torch.tensor([[each or 0 for each in group] for group in STYLE])


def gradient_of(model, weights):
    """Return the gradient of -sum(weight * log-probability) over the completions, worked out with no trainer."""
    tokenizer, model = AutoTokenizer.from_pretrained(model), AutoModelForCausalLM.from_pretrained(model)
    for place, weight in enumerate(weights.flatten()):
        prompt, tokens = [{"role": "user", "content": "1" * (place // 4 + 1)}], completion(place)
        ids = tokenizer.apply_chat_template(prompt, return_dict=False) + tokens
        logps = model(torch.tensor([ids])).logits[0, -len(tokens) - 1 : -1].log_softmax(-1)
        (-weight * logps[range(len(tokens)), tokens].sum()).backward()
    return torch.nn.utils.parameters_to_vector(parameter.grad for parameter in model.parameters())


def assert_same(found, expected):
    assert expected.abs().max() > 0.005
    torch.testing.assert_close(found, expected, atol=2e-5, rtol=1e-3)


@pytest.mark.parametrize(
    "config",
    [
        {},
        *({"loss_type": name} for name in ("grpo", "bnpo", "dr_grpo", "cispo", "sapo")),
        {"scale_rewards": "batch"},
        {"num_iterations": 2, "max_steps": 2, "learning_rate": 0.1},
        {"optim": "adamw_torch", "adam_epsilon": 1e-2, "learning_rate": 0.1, "max_steps": 3, "weight_decay": 0.1},
    ],
    ids=str,
)
def test_grpo_gives_stock_trls_gradient_without_passing_the_dead_groups(tiny_model, tmp_path, config):
    stock, theirs = one_step(GRPOTrainer, tiny_model, tmp_path, config=config)
    gradient, ours = one_step(HardsetTrainer, tiny_model, tmp_path, config=config)
    assert_same(gradient, stock)
    assert ours.passed < 0.7 * theirs.passed
    logged = ours.state.log_history[0]
    assert [logged[key] for key in ("live_groups", "accuracy/guided", "accuracy/unguided")] == pytest.approx(
        [0.6, 1, 6 / 16]
    )


@pytest.mark.parametrize("config", [{"beta": 0.5}, {"entropy_coef": 0.1}, {"top_entropy_quantile": 0.5}], ids=str)
def test_nothing_is_skipped_when_a_dead_group_bears_on_the_loss(tiny_model, tmp_path, config):
    gradient, ours = one_step(HardsetTrainer, tiny_model, tmp_path, config=config)
    stock, _ = one_step(GRPOTrainer, tiny_model, tmp_path, config=config)
    assert_same(gradient, stock)
    assert ours.passed == 20


def test_dgpo_gives_the_gradient_of_the_papers_objective(tiny_model, tmp_path):
    ours, trainer = one_step(HardsetTrainer, tiny_model, tmp_path, (REWARDS, STYLE), algorithm="dgpo")
    # The second group is constant. The fourth is all wrong, and valid only through its style.
    valid, expected = [0, 2, 3, 4], torch.zeros(5, 4)
    for group, weight in zip(valid, 4 * (torch.tensor([-0.25, -0.75, -1, -0.5]) / 2).softmax(0), strict=True):
        centred = TOTALS[group] - TOTALS[group].mean()
        expected[group] = weight * centred / (centred.abs().mean() + 1e-4 / 4)
    assert_same(ours, gradient_of(tiny_model, expected / LENGTHS[valid].sum()))
    assert list(trainer._logs["advantages"]) == pytest.approx(expected.flatten().tolist(), abs=1e-5)


@pytest.mark.parametrize(
    ("algorithm", "options", "divisor"),
    [
        ("dr_grpo", {}, 20 * 6),
        ("gspo", {}, 20 * LENGTHS),
        ("krpo", {"measurement_noise": 0.5}, 20 * LENGTHS),
        ("gpg", {}, LENGTHS.sum()),
        ("grpo_ad", {}, LENGTHS.sum()),
        ("dgpo", {"dqw": False}, LENGTHS[[0, 2, 4]].sum()),
        ("dgpo", {"dgae": False}, LENGTHS[[0, 2, 4]].sum()),
    ],
    ids=lambda value: "" if isinstance(value, torch.Tensor) else str(value),
)
def test_each_algorithm_is_its_advantage_with_its_loss(tiny_model, tmp_path, algorithm, options, divisor):
    ours, _ = one_step(HardsetTrainer, tiny_model, tmp_path, algorithm=algorithm, advantage_options=options)
    assert_same(ours, gradient_of(tiny_model, getattr(advantages, algorithm)(ACCURACY, **options) / divisor))


def test_dapo_penalises_length_and_masks_what_was_cut_off(tiny_model, tmp_path):
    rewards = [*REWARDS[:4], [None, 1, 1, 0]]
    ours, trainer = one_step(HardsetTrainer, tiny_model, tmp_path, (rewards,), algorithm="dapo")
    penalty = torch.tensor(get_soft_overlong_punishment(6, 1)(list(map(completion, range(20))))).view(5, 4)
    totals, ended = ACCURACY + penalty, torch.tensor([place % 7 != 6 for place in range(20)]).view(5, 4)
    totals[4, 0] = torch.nan
    assert_same(ours, gradient_of(tiny_model, advantages.dapo(totals) * ended / LENGTHS[ended].sum()))
    assert trainer.epsilon_high == 0.28


def test_two_processes_give_the_gradient_of_one(tiny_model, tmp_path):
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    script = ["-m", "tests.support.steps", tiny_model, tmp_path, *ALGORITHMS]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *loopback, *script]
    subprocess.run(command, cwd=ROOT, check=True, timeout=300)
    for name in ALGORITHMS:
        alone, trainer = one_step(HardsetTrainer, tiny_model, tmp_path, (REWARDS, STYLE), algorithm=name)
        together, logged = torch.load(tmp_path / f"{name}.pt")
        assert_same(together, alone)
        for key in ("live_groups", "accuracy/guided", "accuracy/unguided"):
            assert logged[key] == pytest.approx(trainer.state.log_history[0][key])
    live_alone, _ = refilling.one_step(tiny_model, tmp_path, refilling.LIVE, algorithm="dgpo")
    assert_same(torch.load(tmp_path / "refilled.pt"), live_alone)


@pytest.mark.parametrize("algorithm", ["grpo", "dgpo", "krpo"])
def test_a_refilled_step_has_the_gradient_of_its_live_groups_alone(tiny_model, tmp_path, algorithm):
    gradient, trainer = refilling.one_step(tiny_model, tmp_path, refill=5, algorithm=algorithm)
    live_alone, _ = refilling.one_step(tiny_model, tmp_path, refilling.LIVE, algorithm=algorithm)
    assert_same(gradient, live_alone)
    logged = trainer.state.log_history[0]
    assert trainer.graded == 12 * logged["generated_batches"] <= 36
    assert logged["live_groups"] == pytest.approx(1 / logged["generated_batches"])


def test_refilling_stops_at_its_cap_and_counts_all_that_it_generated(tiny_model, tmp_path):
    _, trainer = refilling.one_step(tiny_model, tmp_path, prompts=(1, 3, 4), refill=2)
    logged = trainer.state.log_history[0]
    tokens = sum(n + 1 + len(completion(4 * n + place)) for n in (1, 3, 4) for place in range(4))
    assert (logged["generated_batches"], logged["live_groups"], logged["num_tokens"]) == (3, 0, 3 * tokens)


@pytest.mark.parametrize("algorithm", sorted(ALGORITHMS.keys() - {"krpo", "dapo"}))
def test_a_batch_with_nothing_to_learn_moves_nothing(tiny_model, tmp_path, algorithm):
    rewards = [[0] * 4, [1] * 4, [None] * 4, [1, None, 1, 1], [None, None, None, 1]]
    gradient, trainer = one_step(HardsetTrainer, tiny_model, tmp_path, (rewards,), algorithm=algorithm)
    assert not gradient.any()
    assert trainer.passed == 1
    assert trainer.state.log_history[0]["entropy"] > 0


def test_it_warns_once_when_nothing_is_being_learnt(tiny_model, tmp_path, caplog):
    one_step(HardsetTrainer, tiny_model, tmp_path, ([[1] * 4] * 5,), {"max_steps": 10})
    (warning,) = [record.getMessage() for record in caplog.records if record.name == "hardset"]
    assert warning.startswith("step 8: Next to nothing is being learnt")
    assert "too easy" in warning


def test_the_signs_of_collapse_are_named():
    sound = {"live_groups": 0.5, "entropy": 1, "completions/clipped_ratio": 0.1, "completions/looping_ratio": 0}
    collapsed = sound | {"entropy": 0.1, "completions/clipped_ratio": 0.6, "completions/looping_ratio": 0.3}
    assert not list(health.concerns([sound] * 20))
    assert [name for name, _ in health.concerns([sound] * 8 + [collapsed] * 8)] == ["cut_off", "looping", "entropy"]
    assert health.is_looping([*range(500), *[1, 2, 3, 4, 5] * 40])
    assert not any(map(health.is_looping, ([1], [*range(50), *range(20), *range(100, 200)])))


def test_the_users_own_settings_win(tiny_model, tmp_path):
    _, trainer = one_step(HardsetTrainer, tiny_model, tmp_path, config={"epsilon": 0.1}, algorithm="gspo")
    assert (trainer.epsilon_low, trainer.epsilon_high, trainer.loss_type) == (0.1, 4e-4, "grpo")
    _, trainer = one_step(HardsetTrainer, tiny_model, tmp_path, algorithm="krpo", keep_args=True)
    assert trainer.loss_type == "dapo"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "dgpo", "config": {"loss_type": "grpo"}}, "dgpo needs loss_type='dapo'"),
        ({"algorithm": "gpg", "config": {"beta": 0.1}}, "gpg needs beta=0"),
        ({"algorithm": "dpgo"}, "nearest is 'dgpo'"),
        ({"algorithm": "dgpo", "advantage_options": {"dwq": False}}, "it has dgae, dqw"),
        ({"algorithm": "dgpo", "advantage_options": {"dqw": "no"}}, "true or false"),
        ({"advantage_options": {"dqw": False}}, "it has none"),
    ],
)
def test_settings_that_would_be_another_algorithm_are_refused(tiny_model, tmp_path, options, message):
    with pytest.raises(HardsetError, match=message):
        one_step(HardsetTrainer, tiny_model, tmp_path, **options)
