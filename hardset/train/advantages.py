"""Advantages, as pure functions from rewards `[groups, group size]` to a tensor of the same shape.

A reward of NaN marks a completion that could not be scored. It gets advantage 0 and takes no part in its group.
"""

import torch
from torch import Tensor

__all__ = ["dapo", "dgpo", "dr_grpo", "gpg", "grpo", "grpo_ad", "gspo", "krpo"]


def valid_groups(rewards: Tensor) -> Tensor:
    """Say for each group whether its rewards differ, as `[groups]`.

    They are compared exactly, as the rounding of a mean would make equal rewards seem to differ.
    """
    rewards = _as_float(rewards)
    return rewards.nan_to_num(nan=-torch.inf).amax(1) > rewards.nan_to_num(nan=torch.inf).amin(1)


def grpo(rewards: Tensor, *, epsilon: float = 1e-4) -> Tensor:
    """Return GRPO's advantages: (r - mean) / (sample standard deviation + epsilon)."""
    centred, scored = _centred(rewards)
    deviation = (centred.square().sum(1, keepdim=True) / (scored - 1).clamp(min=1)).sqrt()
    return centred / (deviation + epsilon)


dapo = gspo = grpo  # they differ from it in the loss alone


def dr_grpo(rewards: Tensor) -> Tensor:
    """Return Dr. GRPO's advantages: r - mean."""
    centred, _ = _centred(rewards)
    return centred


def gpg(rewards: Tensor) -> Tensor:
    """Return GPG's advantages: (r - mean) * groups / valid groups.

    That factor keeps the groups with nothing to learn from shrinking the step.
    """
    centred, _ = _centred(rewards)
    return centred * len(rewards) / valid_groups(rewards).sum().clamp(min=1)


def grpo_ad(rewards: Tensor, *, accuracy: Tensor | None = None, epsilon: float = 1e-4) -> Tensor:
    """Return GRPO's advantages, with a success weighed up where the pass rate is low, and a failure where high."""
    values = grpo(rewards, epsilon=epsilon)
    rate = _as_float(rewards if accuracy is None else accuracy).clamp(0, 1).nanmean(1, keepdim=True).nan_to_num()
    usual = torch.where(values > 0, rate, 1 - rate)
    return values * (0.4 + 1.1 * torch.sigmoid(10 * (0.75 - usual)))


def dgpo(
    rewards: Tensor,
    *,
    accuracy: Tensor | None = None,
    dgae: bool = True,
    dqw: bool = True,
    temperature: float = 2.0,
    epsilon: float = 1e-4,
) -> Tensor:
    """Return the advantages of MathForge's DGPO (arXiv 2601.20614).

    They are balanced advantages (DGAE) times a weight for difficulty (DQW).
    `rewards` are the totals. `accuracy` is the accuracy reward alone, where there are several.
    """
    centred, scored = _centred(rewards)
    valid = valid_groups(rewards)
    deviation = (centred.abs().sum(1, keepdim=True) + epsilon) / scored.clamp(min=1)
    balanced = centred / deviation if dgae else grpo(rewards, epsilon=epsilon)
    if not dqw:
        return balanced

    accuracy = _as_float(rewards if accuracy is None else accuracy)
    # A group that is all wrong, and valid only through another reward, ranks with the easiest.
    all_wrong = (accuracy.nan_to_num(nan=0) <= 0).all(1) & ~valid_groups(accuracy)
    difficulty = torch.where(all_wrong, -1.0, -accuracy.nanmean(1)).to(balanced.dtype)
    weights = torch.zeros_like(difficulty)
    weights[valid] = valid.sum() * (difficulty[valid] / temperature).softmax(0)
    return weights[:, None] * balanced


def krpo(rewards: Tensor, *, process_noise: float = 1e-5, measurement_noise: float = 1e-2) -> Tensor:
    """Return KRPO's advantages: each reward against a Kalman filter's running estimate.

    The filter starts afresh in each group.
    The result depends on the order within a group, and a constant group of ones gets a small advantage.
    """
    rewards = _as_float(rewards)
    estimate, variance = rewards.new_zeros(len(rewards)), rewards.new_ones(len(rewards))
    advantages = torch.zeros_like(rewards)
    for position, reward in enumerate(rewards.unbind(1)):
        scored = ~reward.isnan()
        predicted = variance + process_noise
        gain = predicted / (predicted + measurement_noise)
        estimate = torch.where(scored, estimate + gain * (reward - estimate), estimate)
        variance = torch.where(scored, predicted * (1 - gain), variance)
        advantages[:, position] = torch.where(scored, (reward - estimate) / (variance.sqrt() + 1e-8), 0)
    return advantages


def _as_float(rewards: Tensor) -> Tensor:
    if rewards.ndim != 2:
        raise ValueError(f"rewards should have the shape [groups, group size], found {list(rewards.shape)}")
    return rewards.to(torch.promote_types(rewards.dtype, torch.float32))


def _centred(rewards: Tensor) -> tuple[Tensor, Tensor]:
    """Return the rewards less their group's mean, and each group's number of scored completions, as `[groups, 1]`.

    The first are exactly 0 where there is nothing to learn.
    """
    rewards = _as_float(rewards)
    scored = ~rewards.isnan()
    centred = torch.where(scored & valid_groups(rewards)[:, None], rewards - rewards.nanmean(1, keepdim=True), 0)
    return centred, scored.sum(1, keepdim=True)
