"""What TRL's GRPOTrainer needs to train on problems with images and problems without in one batch."""

from typing import Any

from trl import GRPOTrainer

_OF_IMAGES = ("pixel_values", "image_grid_thw", "pixel_attention_mask", "image_sizes", "num_images")


class MixedRowsTrainer(GRPOTrainer):  # type: ignore[misc]
    def _tokenize_prompts(self, prompts: Any) -> Any:
        """Tokenize as TRL does, but give a row with no image an empty list, which is what processors want."""
        tokens, images, fields = super()._tokenize_prompts(prompts)
        if images:
            images = [each or [] for each in images]
        return tokens, images, fields

    def _generate_single_turn(self, tokens: Any, images: Any, *others: Any, **named: Any) -> Any:
        """Generate as TRL does, but give a row with no image None, which is what vLLM wants."""
        if images:
            images = [each or None for each in images]
        return super()._generate_single_turn(tokens, images, *others, **named)

    def _generate_and_score_completions(self, inputs: Any) -> dict[str, Any]:
        batch: dict[str, Any] = super()._generate_and_score_completions(inputs)
        if "pixel_attention_mask" in batch and batch["pixel_values"].ndim == 5:
            # SmolVLM has a row of pixels for each completion. TRL takes them for one an image if those are as many.
            batch["num_images"] = [1] * len(inputs)
        return batch

    def _compute_loss(self, model: Any, inputs: dict[str, Any]) -> Any:
        if "pixel_values" in inputs and not inputs["pixel_values"].any():  # this pass happens to have only text
            inputs = {key: value for key, value in inputs.items() if key not in _OF_IMAGES}
        return super()._compute_loss(model, inputs)
