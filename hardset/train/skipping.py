"""Leaving completions with no advantage out of the forward and backward pass, with the gradient unchanged."""

from typing import Any

import torch
from trl.trainer.utils import permute_sequence_dict, split_pixel_values_by_grid, unsplit_pixel_values_by_grid

Batch = dict[str, Any]


def is_safe(trainer: Any) -> bool:
    """Say whether completions with no advantage can be left out without changing the gradient.

    They can only if a completion's whole loss is its advantage times something that no other completion affects.
    """
    has_other_terms = trainer.beta or trainer.entropy_coef or trainer.use_adaptive_entropy or trainer.aux_loss_enabled
    return not has_other_terms and trainer.top_entropy_quantile == 1


def loss_tokens(batch: Batch) -> torch.Tensor:
    """Return the number of tokens in each completion that count towards the loss, as `[completions]`."""
    tokens: torch.Tensor = (batch["completion_mask"] * batch.get("tool_mask", 1)).sum(1)
    return tokens


def live(batch: Batch) -> torch.Tensor:
    """Say for each completion whether it has an advantage and any tokens that count, as `[completions]`."""
    found: torch.Tensor = (batch["advantages"] != 0) & (loss_tokens(batch) > 0)
    return found


def without_dead_completions(batch: Batch, size: int, loss_type: str) -> tuple[Batch, float]:
    """Return `size` completions that include all the live ones, and the factor that makes their loss the batch's."""
    rows = live(batch).int().argsort(descending=True, stable=True)[:size].cpu()
    kept = unsplit_pixel_values_by_grid(permute_sequence_dict(split_pixel_values_by_grid(batch), rows))
    if loss_type in ("dapo", "cispo", "vespo"):  # divided by a count that is fixed beforehand
        return kept, 1.0
    if loss_type == "bnpo":
        return kept, float(loss_tokens(kept).sum() / loss_tokens(batch).sum().clamp(min=1))
    return kept, size / len(batch["advantages"])
