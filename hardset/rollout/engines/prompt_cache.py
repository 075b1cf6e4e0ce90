"""What transformers worked out for recent prompts.

Stopping early asks for a problem's samples a few at a time. Without this, the model would read the prompt each time.
"""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from transformers import DynamicCache, DynamicLayer

Prompt = tuple[int, ...]
_MOST_BYTES = 256 * 2**20


class ReadPrompt(NamedTuple):
    """A ReadPrompt holds what the model worked out when it read one prompt."""

    keys: torch.Tensor
    """The attention keys, of shape [layers, heads, tokens, head size]. The values have the same shape."""
    values: torch.Tensor
    logits: torch.Tensor
    """The logits of a reply's first token, of shape [vocabulary]."""

    @property
    def size(self) -> int:
        return sum(tensor.nbytes for tensor in self)


def can_be_split(cache: Any) -> bool:
    """Say whether every layer holds all the tokens' keys and values, in one shape and on one device."""
    if type(cache) is not DynamicCache or not all(type(layer) is DynamicLayer for layer in cache.layers):
        return False
    forms = {(tensor.shape, tensor.device) for layer in cache.layers for tensor in (layer.keys, layer.values)}
    return len(forms) == 1


def split(cache: Any, logits: torch.Tensor, prompts: Sequence[Prompt]) -> dict[Prompt, ReadPrompt]:
    """Take each prompt's part out of a batch that is padded on the left."""

    def part(name: str, row: int, tokens: int) -> torch.Tensor:
        return torch.stack([getattr(layer, name)[row, :, -tokens:] for layer in cache.layers])

    return {
        prompt: ReadPrompt(part("keys", row, len(prompt)), part("values", row, len(prompt)), logits[row].clone())
        for row, prompt in enumerate(prompts)
    }


def joined(prompts: Sequence[ReadPrompt]) -> tuple[DynamicCache, torch.Tensor]:
    """Return the cache and the logits of a batch of these prompts, padded on the left."""
    width = max(each.keys.shape[2] for each in prompts)

    def batch(parts: Sequence[torch.Tensor]) -> torch.Tensor:
        return torch.stack([torch.nn.functional.pad(part, (0, 0, width - part.shape[2], 0)) for part in parts], dim=1)

    cache = DynamicCache()
    keys, values = batch([each.keys for each in prompts]), batch([each.values for each in prompts])
    for layer in range(len(keys)):
        cache.update(keys[layer], values[layer], layer)
    return cache, torch.stack([each.logits for each in prompts])


class PromptCache:
    """A PromptCache keeps the prompts that were used last, up to a limit of memory."""

    def __init__(self) -> None:
        self._prompts: OrderedDict[Prompt, ReadPrompt] = OrderedDict()
        self._size = 0

    def among(self, prompts: Sequence[Prompt]) -> dict[Prompt, ReadPrompt]:
        """Return those of the prompts that are kept, and mark them as just used."""
        found = {prompt: self._prompts[prompt] for prompt in prompts if prompt in self._prompts}
        for prompt in found:
            self._prompts.move_to_end(prompt)
        return found

    def add(self, new: dict[Prompt, ReadPrompt]) -> None:
        self._prompts |= new
        self._size += sum(each.size for each in new.values())
        while self._size > _MOST_BYTES:
            _, oldest = self._prompts.popitem(last=False)
            self._size -= oldest.size


def is_worth_keeping(cache: Any) -> bool:
    """Say whether a batch's prompts fit the limit. Copying larger ones would only cost memory."""
    return can_be_split(cache) and sum(layer.keys.nbytes + layer.values.nbytes for layer in cache.layers) < _MOST_BYTES
