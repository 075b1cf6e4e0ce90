"""The size of a model, worked out from its config with no weights downloaded or loaded."""

from typing import Any, NamedTuple

import torch
import transformers

from hardset.rollout.identity import Weights


class Shape(NamedTuple):
    """A Shape holds the sizes of a model that its use of memory depends on."""

    parameters: int
    stored_bytes: float
    """The bytes that each parameter takes, in the precision that the model was saved in."""
    layers: int
    hidden_size: int
    feed_forward_size: int
    heads: int
    vocabulary: int
    cached_values: int
    """The number of keys and values that attention keeps for each token, in all the layers."""

    def bytes_to_sample(self, tokens: int) -> float:
        """Return the memory of the weights and of a cache for this many tokens, in 16 bits at most."""
        return self.parameters * min(self.stored_bytes, 2) + 2 * self.cached_values * tokens


def skeleton(weights: Weights, trust_remote_code: bool = False) -> Any:
    """Return the model with no memory behind its tensors, or None if transformers cannot build it."""
    config = _config(weights, trust_remote_code)
    if config is None:
        return None
    takes_images = hasattr(config, "vision_config")
    loader: Any = transformers.AutoModelForImageTextToText if takes_images else transformers.AutoModelForCausalLM
    try:
        with torch.device("meta"):
            return loader.from_config(config, trust_remote_code=trust_remote_code)
    except (ValueError, ImportError):
        return None


def declared_context(weights: Weights, trust_remote_code: bool = False) -> int | None:
    config = _config(weights, trust_remote_code)
    return None if config is None else getattr(config.get_text_config(), "max_position_embeddings", None)


def _config(weights: Weights, trust_remote_code: bool) -> Any:
    where = {"revision": None if weights.base else weights.commit, "trust_remote_code": trust_remote_code}
    try:
        return transformers.AutoConfig.from_pretrained(weights.base or weights.name, **where)
    except (OSError, ValueError, ImportError):
        return None


def shape_of(model: Any) -> Shape:
    text = model.config.get_text_config()
    heads = getattr(text, "num_attention_heads", None) or 1
    head_size = getattr(text, "head_dim", None) or text.hidden_size // heads
    quantization = dict(getattr(model.config, "quantization_config", None) or {})
    bits_of_the_method = 4 if "4" in str(quantization.get("quant_method")) else 8
    bits = quantization.get("bits") or bits_of_the_method
    key_value_heads = getattr(text, "num_key_value_heads", None) or heads
    return Shape(
        parameters=sum(weight.numel() for weight in model.parameters()),
        stored_bytes=bits / 8 if quantization else model.dtype.itemsize,
        layers=text.num_hidden_layers,
        hidden_size=text.hidden_size,
        feed_forward_size=getattr(text, "intermediate_size", None) or 4 * text.hidden_size,
        heads=heads,
        vocabulary=text.vocab_size,
        cached_values=2 * text.num_hidden_layers * key_value_heads * head_size,
    )
