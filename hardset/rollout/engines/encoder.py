"""Messages as a transformers model takes them, the same in sampling and in training."""

from typing import Any

import transformers

from hardset.errors import HardsetError, RowError, brief
from hardset.rollout import images
from hardset.rollout.engines.local import check_fit, tokenize
from hardset.rollout.identity import Weights
from hardset.rollout.prompts import Messages
from hardset.rollout.settings import Sampling


class Encoder:
    """An Encoder turns messages into a model's inputs, with its tokenizer or, if it reads images, its processor."""

    def __init__(self, weights: Weights, trust_remote_code: bool = False) -> None:
        where = {"revision": weights.commit, "trust_remote_code": trust_remote_code}
        try:
            of_base = {"revision": None} if weights.base else {}
            config = transformers.AutoConfig.from_pretrained(weights.base or weights.name, **where | of_base)
            self.takes_images = hasattr(config, "vision_config")
            loader = transformers.AutoProcessor if self.takes_images else transformers.AutoTokenizer
            self._processor = loader.from_pretrained(weights.name, **where)
        except (OSError, ValueError, ImportError) as error:
            raise HardsetError(f"{weights.name} cannot be loaded: {brief(error)}") from error
        self.tokenizer = self._processor.tokenizer if self.takes_images else self._processor
        self.context: int | None = getattr(config.get_text_config(), "max_position_embeddings", None)

    def encode(self, messages: Messages, sampling: Sampling) -> tuple[list[int], dict[str, Any]]:
        """Return the prompt's tokens, and the tensors of its images. Raises RowError if the model cannot take it."""
        if not self.takes_images:
            if images.count(messages):
                raise RowError("unsupported", "it has an image, and the model reads only text")
            return tokenize(self.tokenizer, messages, sampling, self.context), {}
        options = {"add_generation_prompt": True, "processor_kwargs": dict(sampling.processor_kwargs)}
        try:
            inputs = self._processor.apply_chat_template(
                images.for_processor(messages),
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
                **options | sampling.chat_template_kwargs,
            )
        except ValueError as error:
            raise RowError("unsupported", f"the model's processor refuses it: {brief(error, 150)}") from None
        prompt = inputs.pop("input_ids")[0].tolist()
        check_fit(prompt, sampling, self.context)
        del inputs["attention_mask"]
        image_inputs = dict(inputs) if images.count(messages) else {}
        return prompt, image_inputs
