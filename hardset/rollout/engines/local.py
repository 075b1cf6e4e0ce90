"""What the in-process engines share: a thread that owns the model and feeds it whatever is waiting."""

import asyncio
import logging
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol

from hardset.errors import HardsetError, RowError, brief
from hardset.rollout.plain_chat import template_for
from hardset.rollout.prompts import Messages
from hardset.rollout.request import Completion
from hardset.rollout.settings import Endpoint, Sampling

log = logging.getLogger("hardset")
_GATHER_SECONDS = 0.05
Samples = list[Completion | None]


class CrashError(HardsetError):
    """The library that runs the model failed."""


@dataclass
class SamplingJob:
    """A SamplingJob is one request to a model in process. Its future is set when all its samples have ended."""

    messages: Messages
    sampling: Sampling
    seed: int | None
    n: int
    future: Future[Samples] = field(default_factory=Future)
    prompt: list[int] = field(default_factory=list)
    max_tokens: int = 0
    """The max_tokens setting, or what the prompt leaves of the context if that is less."""
    inputs: dict[str, Any] = field(default_factory=dict)
    """The inputs that the backend made of the job's images."""
    _samples: dict[int, Completion | None] = field(default_factory=dict)

    def finish(self, index: int, text: str, truncated: bool, tokens: int) -> None:
        if self.sampling.one_line:
            text = text.partition("\n")[0]
        prompt_tokens = len(self.prompt) if index == 0 else 0
        self._end(index, Completion.from_text(text, truncated, prompt_tokens, tokens))

    def give_up(self, index: int) -> None:
        """Say that the engine ended this sample before the model had, so that it is asked for again."""
        self._end(index, None)

    def _end(self, index: int, sample: Completion | None) -> None:
        self._samples[index] = sample
        if len(self._samples) == self.n:
            with suppress(InvalidStateError):  # cancelled meanwhile
                self.future.set_result([self._samples[index] for index in range(self.n)])


class Backend(Protocol):
    """A Backend is a loaded model. All its methods are called from the thread that made it."""

    context: int | None

    @property
    def busy(self) -> bool: ...

    def encode(self, messages: Messages, sampling: Sampling) -> tuple[list[int], dict[str, Any]]:
        """Return a job's `prompt` and `inputs`. Raises RowError if the model cannot take it."""

    def add(self, job: SamplingJob) -> None: ...

    def step(self) -> None:
        """Do a short stretch of work, and call `finish` for each sample that it completes."""

    def close(self) -> None: ...


def tokenize(tokenizer: Any, messages: Messages, sampling: Sampling, context: int | None) -> list[int]:
    # The template is passed, and not set: vLLM's tokenizer hands each call to one of several copies of itself.
    options = {"add_generation_prompt": True, "chat_template": template_for(tokenizer), **sampling.chat_template_kwargs}
    prompt = list(tokenizer.apply_chat_template(messages, tokenize=True, return_dict=False, **options))
    check_fit(prompt, sampling, context)
    return prompt


def end_tokens(tokenizer: Any) -> list[int]:
    """Return the tokens that end a reply: the end of sequence, and the end of a turn of the chat template.

    A base model may not declare the second, and TRL stops at it.
    """
    turns = [{"role": "user", "content": "?"}, {"role": "assistant", "content": "!"}]
    text = tokenizer.apply_chat_template(turns, tokenize=False) if tokenizer.chat_template else ""
    _, reply, after_the_reply = text.rpartition("!")
    following = tokenizer.encode(after_the_reply.strip(), add_special_tokens=False) if reply else []
    found = [token for token in following[:1] if token in tokenizer.get_added_vocab().values()]
    return [token for token in (tokenizer.eos_token_id, *found) if token is not None]


def line_end_tokens(tokenizer: Any) -> list[int]:
    """Return every token that has a line break in it."""
    texts = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
    return [token for token, text in enumerate(texts) if "\n" in text]


def check_fit(prompt: list[int], sampling: Sampling, context: int | None) -> None:
    """Refuse a prompt or a max_tokens that does not fit the context, as a vLLM server does."""
    if context and sampling.max_tokens > context:
        raise HardsetError(f"max_tokens is {sampling.max_tokens}, but the model's whole context is {context}; lower it")
    if context and len(prompt) >= context:
        raise RowError("prompt_too_long", f"its {len(prompt)} tokens leave no room in the context of {context}")


class LocalEngine:
    """A LocalEngine runs a model in this process, on a thread of its own."""

    def __init__(self, settings: Endpoint, load: Callable[[Endpoint], Backend]) -> None:
        self.max_samples = settings.samples_per_request
        self._inbox: queue.SimpleQueue[SamplingJob | None] = queue.SimpleQueue()
        self._loaded = threading.Event()
        self._thread = threading.Thread(target=self._serve, args=(settings, load), daemon=True)
        self._thread.start()

    async def generate(self, messages: Messages, sampling: Sampling, seed: int | None, n: int) -> Samples:
        return await asyncio.wrap_future(self.submit(SamplingJob(messages, sampling, seed, n)))

    def submit(self, job: SamplingJob) -> Future[Samples]:
        self._inbox.put(job)
        return job.future

    async def release(self) -> None:
        """Do nothing. The model stays loaded for the next stage; `close` unloads it."""

    def close(self) -> None:
        self._inbox.put(None)
        if self._loaded.is_set():  # a download cannot be interrupted, and is not worth waiting for
            self._thread.join()

    def _serve(self, settings: Endpoint, load: Callable[[Endpoint], Backend]) -> None:
        """Load the model and work until `close`. After a crash, fail every job with the error."""
        unfinished: set[Future[Samples]] = set()
        try:
            log.info("loading %s", settings.model)
            backend = load(settings)
            self._loaded.set()
            try:
                self._work(backend, unfinished)
            finally:
                with suppress(Exception):  # an engine that has crashed may not close; the crash is what matters
                    backend.close()
        except Exception as error:
            failure = error
            if not isinstance(error, HardsetError):
                failure = CrashError(f"{settings.model} failed to run: {type(error).__name__}: {brief(error)}")
                failure.__cause__ = error
            for future in list(unfinished):
                _fail(future, failure)
            for job in iter(self._inbox.get, None):
                _fail(job.future, failure)

    def _work(self, backend: Backend, unfinished: set[Future[Samples]]) -> None:
        """Feed the backend its jobs and step it, until None arrives in the inbox."""
        while True:
            # When idle, wait for a job and then briefly for its companions, so that they start as one batch.
            arrivals = [] if backend.busy else [self._inbox.get()]
            with suppress(queue.Empty):
                while not arrivals or arrivals[-1] is not None:
                    arrivals.append(self._inbox.get(block=not backend.busy, timeout=_GATHER_SECONDS))
            if arrivals and arrivals[-1] is None:
                return
            jobs = [job for job in arrivals if job]
            for job in jobs:
                unfinished.add(job.future)
                job.future.add_done_callback(unfinished.discard)
            for job in jobs:
                try:
                    job.prompt, job.inputs = backend.encode(job.messages, job.sampling)
                except RowError as error:
                    _fail(job.future, error)
                else:
                    room = backend.context - len(job.prompt) if backend.context else job.sampling.max_tokens
                    job.max_tokens = min(job.sampling.max_tokens, room)
                    backend.add(job)
            if backend.busy:
                backend.step()


def _fail(future: Future[Samples], error: Exception) -> None:
    with suppress(InvalidStateError):  # cancelled meanwhile
        future.set_exception(error)
