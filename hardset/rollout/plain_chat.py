"""The prompt for a base model that has no chat template: the text as it is, after any system message."""

from typing import Any

from hardset.rollout.prompts import Messages

_TEMPLATE = (
    "{% for message in messages %}{{ message.content }}"
    "{% if message.role == 'system' %}{{ '\n\n' }}{% elif message.role == 'assistant' %}{{ eos_token }}{% endif %}"
    "{% endfor %}"
)


def plain_prompt(messages: Messages) -> str:
    """Return the text for a server, which adds any token that begins a sequence by itself."""
    return "\n\n".join(turn["content"] for turn in messages)


def template_for(tokenizer: Any) -> str | None:
    """Return a chat template for the same prompt, or None if the tokenizer has its own."""
    if tokenizer.chat_template:
        return None
    begins_sequences = tokenizer.encode("a")[:1] == [tokenizer.bos_token_id]
    return "{{ bos_token }}" + _TEMPLATE if begins_sequences else _TEMPLATE


def with_a_template(tokenizer: Any) -> Any:
    """Give the tokenizer the plain template, if it has none. A model that is trained keeps it."""
    tokenizer.chat_template = tokenizer.chat_template or template_for(tokenizer)
    return tokenizer
