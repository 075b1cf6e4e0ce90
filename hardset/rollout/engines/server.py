"""Any OpenAI-compatible server."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from hardset.errors import HardsetError, RefusedSettingError, RowError
from hardset.rollout.engines.address import Address
from hardset.rollout.engines.base import SLOW_SECONDS, Fault
from hardset.rollout.engines.complaints import ErrorReply
from hardset.rollout.engines.connection import MALFORMED_REPLY, Connection, Response
from hardset.rollout.engines.dialect import CHAT, NEUTRAL, Call, Dialect
from hardset.rollout.engines.replies import why_no_sample
from hardset.rollout.engines.watch import ReplyMonitor
from hardset.rollout.prompts import Messages
from hardset.rollout.request import Completion
from hardset.rollout.settings import Endpoint, Sampling

_OVERLOADED = (502, 503, 504, 521, 522, 523, 529)
"""Statuses that say that the server is away for now."""


class ServerEngine:
    """A ServerEngine samples from one server, and adapts its requests to what that server accepts."""

    def __init__(self, settings: Endpoint, watch: ReplyMonitor) -> None:
        self._settings, self._watch = settings, watch
        self.address, self.dialect = Address(settings), Dialect(settings)
        self._connection = Connection(self.address, settings.timeout)
        self._most_samples = settings.samples_per_request
        self._end_of_turn_lookup: asyncio.Task[None] | None = None
        self._streams_lack_usage = self._needs_streams = False
        self.has_streamed = False

    @property
    def max_samples(self) -> int:
        return 1 if self._watch.copies_choices else self._most_samples

    async def generate(
        self, messages: Messages, sampling: Sampling, seed: int | None, n: int
    ) -> list[Completion | None]:
        if self._end_of_turn_lookup is None:
            self._end_of_turn_lookup = asyncio.create_task(self._find_the_end_of_turn())
        await asyncio.shield(self._end_of_turn_lookup)
        refused = set(self.dialect.refused)
        while True:
            streams_lack_usage = self._streams_lack_usage or "stream_options" in refused
            for_now = {"stream"} if streams_lack_usage and not self._needs_streams else set()
            call = self.dialect.call(messages, sampling, seed, n, refused | for_now)
            response = await self._post(call)
            if samples := self._samples_in(response, n, sampling):
                break
            complaint = await self._objection_or_raise(response, n)
            if complaint.cause == "too_large":
                n = self._most_samples = min(self._most_samples, n // 2)
            else:
                refused |= self._fields_to_drop(complaint, call)
        # Only a success shows that the fields were at fault, and not this one prompt.
        self._adopt(refused - self.dialect.refused)
        self._check_usage(response)
        if len(samples) < n and all(samples):
            self._most_samples = min(self._most_samples, len(samples))
        if not any(samples):
            raise Fault("wasted", f"{self.address.name} sent {self.address.hide(why_no_sample(response.body))}")
        return samples

    async def release(self) -> None:
        if self._end_of_turn_lookup:
            self._end_of_turn_lookup.cancel()
        await self._connection.close()

    async def _post(self, call: Call) -> Response:
        started, response = time.monotonic(), None
        try:
            response = await self._connection.post(call.path, call.body)
            return response
        finally:  # a late failure is what a gateway does to a request that stays silent
            has_failed = response is None or response.status >= 500
            if has_failed and time.monotonic() - started > SLOW_SECONDS:
                self._needs_streams = True

    def _samples_in(self, response: Response, n: int, sampling: Sampling) -> list[Completion | None]:
        """Return the reply's samples, or an empty list if it is an error or is malformed."""
        with suppress(*MALFORMED_REPLY):
            if response.status < 400:
                return self._watch.samples(response.body, n, sampling)
        return []

    def _fields_to_drop(self, complaint: ErrorReply, call: Call) -> set[str]:
        """Return the fields to leave out of the next try. Raises Fault if none is left to try."""
        try:
            if given_up := self.dialect.fields_to_drop(complaint, call, self._quote(complaint)):
                return given_up
        except RefusedSettingError as error:
            raise RefusedSettingError(error.setting, f"{self.address.name} {error}") from None
        raise Fault("refused", f"{self.address.name} refused the request: {self._quote(complaint)}")

    def _adopt(self, refused: set[str]) -> None:
        """Leave these fields out from now on, and warn of what follows from that."""
        self.dialect.refused |= refused
        if "seed" in refused:
            self._watch.warn("seed", "the server refuses seeds, so its samples cannot be reproduced without the store")
        if "stream" in refused:
            self._watch.warn("stream", "the server refuses to stream, so a gateway may cut off its longest requests")
        if CHAT in refused:
            self._watch.warn("chat", "the model has no chat template, so it is given each prompt as plain text")
        if names := ", ".join(sorted(refused & NEUTRAL.keys())):
            self._watch.warn(names, f"the server refuses {names}, so any default that it has for them applies")

    def _check_usage(self, response: Response) -> None:
        """Note whether the reply counted its tokens.

        Some servers count them only in a whole reply. Whole replies are then asked for, for as long as they work.
        """
        self.has_streamed |= response.was_streamed
        if not response.body.get("usage"):
            self._streams_lack_usage = True
            if not response.was_streamed:  # whole replies lack the counts too, so nothing is gained by them
                self._needs_streams = True

    async def _find_the_end_of_turn(self) -> None:
        """Ask a vLLM server which token ends a turn, which costs nothing.

        vLLM stops only at the tokens that a model declares.
        """
        with suppress(*MALFORMED_REPLY):
            if any(model.get("owned_by") == "vllm" for model in await self._models()):
                turns = [{"role": "user", "content": "?"}, {"role": "assistant", "content": "!"}]
                body = {"messages": turns, "add_generation_prompt": False, "return_token_strs": True}
                url = f"{self.address.base.removesuffix('/v1')}/tokenize"
                found = await self._connection.ask(url, body | {"model": self._settings.model})
                texts = found["token_strs"]
                after = max(place for place, text in enumerate(texts) if "!" in text) + 1
                if texts[after].startswith("<") and texts[after].endswith(">"):
                    self.dialect.end_of_turn = found["tokens"][after]

    async def _models(self) -> list[dict[str, Any]]:
        listing = await self._connection.ask(f"{self.address.base}/models")
        return list(listing["data"])

    async def _objection_or_raise(self, response: Response, n: int) -> ErrorReply:
        """Return the server's objection if another form of the request may pass. Any other failure is raised."""
        is_error = response.status >= 400 or (isinstance(response.body, dict) and response.body.get("error"))
        body = response.body if is_error else f"not a chat completion: {str(response.body)[:200]}"
        complaint = ErrorReply.read(response.status, body)
        said, name, settings = self._quote(complaint), self.address.name, self._settings
        match complaint.cause:
            case "objection":
                return complaint
            case "too_large" if n > 1:
                return complaint
            case "too_large":
                raise RowError("request_failed", f"one sample is over the rate limit, so lower max_tokens: {said}")
            case "key" if self.address.key:
                raise HardsetError(f"{name} refused the key in ${settings.api_key_env}: {said}")
            case "key":
                raise HardsetError(f"{name} wants a key; {self._where_the_key_goes()}: {said}")
            case "forbidden" if self.address.key:
                raise Fault(
                    "refused", f"{name} refused the prompt, or refused the key in ${settings.api_key_env}: {said}"
                )
            case "forbidden":
                raise Fault(
                    "refused", f"{name} refused the prompt, or wants a key ({self._where_the_key_goes()}): {said}"
                )
            case "credit":
                raise HardsetError(f"the credit at {name} is spent; add more and run this again: {said}")
            case "model":
                raise HardsetError(f"{name} has no model '{settings.model}' ({await self._describe_models()}): {said}")
            case "too_long":
                raise RowError("prompt_too_long", f"the prompt does not fit the context: {said}")
            case "filtered":
                raise RowError("request_failed", f"the server's content filter refused the prompt: {said}")
            case "busy":
                raise Fault("busy", f"{name} is limiting the rate of requests: {said}", response.retry_after)
        is_away = complaint.status in _OVERLOADED
        raise Fault("failed", f"{name} is failing: {said}", response.retry_after, is_away)

    def _where_the_key_goes(self) -> str:
        name = self._settings.api_key_env
        return f"put it in ${name}" if name else "name the variable that holds it in api_key_env"

    async def _describe_models(self) -> str:
        """Say which models the server has, for the message about a model that it lacks."""
        with suppress(*MALFORMED_REPLY):
            return f"it serves {self.address.hide(', '.join(model['id'] for model in await self._models()))}"
        return "check the name, and that the URL ends in /v1"

    def _quote(self, complaint: ErrorReply) -> str:
        return f"HTTP {complaint.status}, {self.address.hide(complaint.message)}"
