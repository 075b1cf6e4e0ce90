"""Checks of a server, by five small requests. Together they ask for at most 480 tokens."""

from collections.abc import AsyncIterator

from hardset.doctor.findings import Finding
from hardset.errors import HardsetError
from hardset.rollout.engines.base import Fault
from hardset.rollout.engines.server import ServerEngine
from hardset.rollout.engines.watch import ReplyMonitor
from hardset.rollout.request import Completion
from hardset.rollout.settings import Endpoint, Sampling

_STORY = "Invent a strange name for a town, and say one thing about it."
_SUM = "What is 17 times 23?"
_CHOICES = 4
_SHORT, _LONG = 32, 256
"""The max_tokens of a short request and of a long one."""


class _QuietMonitor(ReplyMonitor):
    """This ReplyMonitor collects its warnings without logging them."""

    def warn(self, topic: str, text: str) -> None:
        self.warnings[topic] = text


class ServerChecks:
    """These checks send a server a few small requests, and report on how it answers."""

    def __init__(self, settings: Endpoint) -> None:
        self._settings, self._watch = settings, _QuietMonitor()
        self._engine = ServerEngine(settings, self._watch)

    async def findings(self) -> AsyncIterator[Finding]:
        topic = "server"
        try:
            (first,) = await self._ask(_SUM, _LONG)
            yield Finding("ok", topic, f"{self._engine.address.name} answers as {self._served_model}")
            yield self._streaming()
            yield self._usage(first)
            yield self._thinking(first)
            topic = "n"
            yield await self._several_choices()
            topic = "seeds"  # last, as some engines crash on a seed
            yield await self._seeds()
        except (Fault, HardsetError) as error:
            advice = "If seeds are the cause, restart it and pass --no-send-seed" if topic == "seeds" else ""
            yield Finding("fault", topic, str(error), advice)
        finally:
            await self._engine.release()
        for topic, text in self._watch.warnings.items():
            if topic not in ("copies", "seed", "stream"):  # those have their own lines
                yield Finding("note", "server", text)

    @property
    def _served_model(self) -> str | None:
        return self._watch.served_model or self._settings.model

    async def _ask(self, prompt: str, max_tokens: int, seed: int | None = None, n: int = 1) -> list[Completion]:
        messages = [{"role": "user", "content": prompt}]
        return list(filter(None, await self._engine.generate(messages, Sampling(max_tokens=max_tokens), seed, n)))

    def _streaming(self) -> Finding:
        if self._engine.has_streamed:
            return Finding("ok", "streaming", "replies are streamed")
        advice = "A gateway may cut off long requests; reach the server directly, or keep max_tokens low"
        return Finding("note", "streaming", "replies are not streamed", advice)

    def _usage(self, sample: Completion) -> Finding:
        if not sample.completion_tokens:
            advice = "Costs may be missing, so set a spending limit with the provider as well"
            return Finding("note", "usage", "its reply had no count of tokens", advice)
        if self._watch.bills_beyond_the_limit:
            advice = "Budgets reserve for that. To limit it, put the provider's own setting in extra_body"
            return Finding("note", "usage", "it bills reasoning beyond max_tokens", advice)
        return Finding("ok", "usage", "it counts tokens, and kept within max_tokens")

    def _thinking(self, sample: Completion) -> Finding:
        if sample.finish_reason == "length" and not sample.text.strip():
            advice = "Set max_tokens to many thousands, or turn thinking off with chat_template_kwargs or extra_body"
            return Finding("note", "thinking", f"the model was still thinking after {_LONG} tokens", advice)
        if sample.reasoning:
            return Finding("ok", "thinking", "it is told apart from the answer, so it earns no reward")
        advice = "If this model does think, start the server with its reasoning parser, or set thinking_marks"
        return Finding("ok", "thinking", "none was seen", advice)

    async def _several_choices(self) -> Finding:
        samples = await self._ask(_STORY, _SHORT, n=_CHOICES)
        texts = set(map(_whole_text, samples))
        are_all_the_same = len(samples) > 1 and len(texts) == 1 and texts != {""}
        if self._watch.copies_choices or are_all_the_same:
            return Finding("fault", "n", "the choices of one request are all the same", "Pass --samples-per-request 1")
        if len(samples) < _CHOICES:
            seen = f"it gave {len(samples)} of {_CHOICES} choices, so each prompt is sent and paid for more often"
            return Finding("note", "n", seen)
        return Finding("ok", "n", f"it gives {_CHOICES} choices in one request")

    async def _seeds(self) -> Finding:
        if not self._settings.send_seed:
            return Finding("ok", "seeds", "none are sent")
        first, again, other = [_whole_text((await self._ask(_STORY, _SHORT, seed))[0]) for seed in (1, 1, 2)]
        if not first:
            return Finding("note", "seeds", "its short replies have no text to compare")
        if first == again == other:
            return Finding("fault", "seeds", "other seeds give the same sample", "Turn off any cache of replies")
        if first != again or "seed" in self._engine.dialect.refused:
            return Finding("note", "seeds", "a seed does not repeat a sample, so only the store can reproduce a run")
        return Finding("ok", "seeds", "a seed repeats its sample")


def _whole_text(sample: Completion) -> str:
    return sample.reasoning + sample.text
