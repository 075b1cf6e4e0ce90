"""The form of request that one server takes, as learnt from what it objects to."""

from typing import Any, NamedTuple

from hardset.errors import RefusedSettingError, RowError
from hardset.rollout import images
from hardset.rollout.engines.complaints import ErrorReply
from hardset.rollout.plain_chat import plain_prompt
from hardset.rollout.prompts import Messages
from hardset.rollout.settings import Endpoint, Sampling

# vLLM fills in any of these that is missing from the model's generation_config, so they are sent even when neutral.
NEUTRAL = {
    "temperature": 1.0,
    "top_p": 1.0,
    "top_k": -1,
    "min_p": 0.0,
    "repetition_penalty": 1.0,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
}
CHAT, NEGATIVE_TOP_K = "messages", "top_k=-1"
"""Beside the names of fields, a server may refuse these: a chat, and -1 as the way to turn top_k off."""
_NOT_IN_THE_API = {"top_k", "min_p", "repetition_penalty", "stop_token_ids"}
_NO_PART_OF_A_SAMPLE = {"n", "seed", "stream", "stream_options", "stop_token_ids"}


class Call(NamedTuple):
    """A Call is one request as it is sent to a server."""

    path: str
    prompt: dict[str, Any]
    """The fields that hold the model and the messages."""
    fields: dict[str, Any]

    @property
    def body(self) -> dict[str, Any]:
        return self.prompt | self.fields


class Dialect:
    """A Dialect builds the requests for one server, without the fields that it has refused."""

    def __init__(self, settings: Endpoint) -> None:
        self._settings = settings
        self.refused: set[str] = set() if settings.stream else {"stream"}
        self.end_of_turn: int | None = None
        """The token that ends a turn of the chat template. A base model may not stop at it unless it is told to."""

    def call(self, messages: Messages, sampling: Sampling, seed: int | None, n: int, refused: set[str]) -> Call:
        streams = "stream" not in refused
        top_k_off = 0 if NEGATIVE_TOP_K in refused else -1
        limit_field = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
        fields = {name: getattr(sampling, name, neutral) for name, neutral in NEUTRAL.items()} | {
            "top_k": sampling.top_k or top_k_off,
            limit_field: sampling.max_tokens,
            "n": n if n > 1 else None,
            "seed": seed,
            "stream": True if streams else None,
            "stream_options": {"include_usage": True} if streams else None,
            "stop": ["\n"] if sampling.one_line else None,
            "stop_token_ids": None if self.end_of_turn is None else [self.end_of_turn],
            "chat_template_kwargs": sampling.chat_template_kwargs or None,
            "mm_processor_kwargs": sampling.processor_kwargs or None,
        }
        fields = {name: value for name, value in fields.items() if value is not None and name not in refused}
        fields |= self._settings.extra_body
        if CHAT not in refused:
            return Call("chat/completions", {"model": self._settings.model, CHAT: images.for_api(messages)}, fields)
        if images.count(messages):
            raise RowError("unsupported", "it has an image, and the model has no chat template to place one with")
        return Call("completions", {"model": self._settings.model, "prompt": plain_prompt(messages)}, fields)

    def fields_to_drop(self, complaint: ErrorReply, call: Call, said: str) -> set[str]:
        """Return the fields to leave out of the next try, or an empty set if none is left to try.

        They are never a setting of the user's.
        """
        if complaint.lacks_a_chat_template:
            return {CHAT} & call.prompt.keys()
        fields = call.fields
        own = fields.keys() - self._settings.extra_body.keys()
        optional = {name for name in own if name in _NO_PART_OF_A_SAMPLE or _is_neutral(name, fields[name])}
        if "max_completion_tokens" in complaint.message and "max_tokens" in own:
            optional.add("max_tokens")
        if named := set(complaint.names(fields)):
            given_up = named & optional
            if not given_up:
                setting = min(named)
                raise RefusedSettingError(setting, f"refuses the setting {setting}={fields[setting]!r}: {said}")
            if "top_k" in given_up and fields["top_k"] < 0:
                return (given_up - {"top_k"}) | {NEGATIVE_TOP_K}
            if given_up == {"stream"}:
                return given_up
            return given_up - {"stream"}  # streaming goes last, as a long request may need it
        # The server named no field, so try the likeliest suspects first.
        for suspects in (_NOT_IN_THE_API, {"n"}, {"stream_options"}, optional - {"stream"}, optional):
            if given_up := suspects & optional:
                return given_up
        return set()


def _is_neutral(name: str, value: Any) -> bool:
    return bool(value == NEUTRAL.get(name) or (name == "top_k" and value == 0))
