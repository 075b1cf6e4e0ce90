"""How many tokens a prompt has."""

import re
from collections.abc import Callable

from hardset.errors import HardsetError, brief, require_extra
from hardset.rollout.plain_chat import with_a_template
from hardset.rollout.prompts import Messages

_PIECE = re.compile(
    r"[a-zA-Z]{1,9}"  # a word, or part of a long one
    r"|\d"
    r"|[!-/:-@\[-`{-~]{1,2}"  # one or two punctuation marks
    r"|\n"
    r"|[^\x00-\x7f]"  # a character outside ASCII
)
_CHAT_TEMPLATE = 35


def estimate(prompt: Messages) -> int:
    """Estimate a prompt's tokens, for tokenizers that split numbers into digits, as those of Qwen and SmolLM do."""
    return _CHAT_TEMPLATE + sum(len(_PIECE.findall(turn["content"])) for turn in prompt)


def counter(model: str | None) -> Callable[[Messages], int]:
    """Return a function that counts a prompt's tokens with the model's tokenizer, or estimates them without a model."""
    if model is None:
        return estimate
    require_extra("local", "--tokenizer", ", or leave it out for an estimate")
    from transformers import AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained(model, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise HardsetError(f"the tokenizer of {model} cannot be loaded: {brief(error)}") from error
    with_a_template(tokenizer)
    return lambda prompt: len(tokenizer.apply_chat_template(prompt, add_generation_prompt=True, return_dict=False))
