"""What a server's replies give away about it, and the warnings that follow."""

import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

from hardset.data.folder import write_atomically
from hardset.errors import brief
from hardset.rollout.engines.replies import Choice, bill_of, choices_of, completions
from hardset.rollout.request import Completion
from hardset.rollout.settings import Sampling

log = logging.getLogger("hardset")

SERVED_FORMAT = 1
_LONG_SAMPLE = 120
"""Random samples with this many characters are not all the same by chance."""
_SHORT_COPIES = 8
"""The number of replies with short, equal choices that is worth a warning, if no reply has had differing ones.

Short samples may be all the same by chance.
"""
_IGNORED_BY_OLLAMA = ("top_k", "min_p", "repetition_penalty")


class ReplyMonitor:
    """A ReplyMonitor reads the replies of one model's servers, and warns of what is wrong with them.

    Its warnings name no server, as they reach the manifest's notes.
    """

    def __init__(self, served_model_file: Path | None = None) -> None:
        """Take the file that remembers, from one command to the next, which model the server said that it was."""
        self.warnings: dict[str, str] = {}
        self.bills_beyond_the_limit = False
        self.copies_choices = False
        self.served_model: str | None = None
        self._file = served_model_file
        self._has_seen_choices_differ = False
        self._short_copies = 0

    def warn(self, topic: str, text: str) -> None:
        """Log and keep a warning, once for each topic."""
        if topic not in self.warnings:
            self.warnings[topic] = text
            log.warning("%s", text)

    def samples(self, reply: dict[str, Any], n: int, sampling: Sampling) -> list[Completion | None]:
        """Return the reply's samples in order, with None for each choice that is not one."""
        choices, bill = choices_of(reply, n), bill_of(reply)
        self._check_model(reply.get("model"))
        is_over_the_limit = bill.completion_tokens > len(choices) * (sampling.max_tokens + 1)
        self.bills_beyond_the_limit |= is_over_the_limit or bill.has_reasoning_apart
        if is_over_the_limit:
            self.warn(
                "max_tokens",
                f"the server billed {bill.completion_tokens // len(choices):,} tokens for a sample, though max_tokens "
                f"is {sampling.max_tokens:,}. If it has a setting that limits reasoning, put that in extra_body",
            )
        if reply.get("system_fingerprint") == "fp_ollama":
            for name in sampling.model_dump(include=set(_IGNORED_BY_OLLAMA), exclude_defaults=True):
                self.warn(name, f"Ollama ignores {name} in a request; set it in the model's Modelfile")
        if self._are_copies(choices, sampling):
            choices = [choices[0], *[None] * (len(choices) - 1)]
        return completions(choices, bill)

    def _are_copies(self, choices: list[Choice | None], sampling: Sampling) -> bool:
        """Say whether the choices are copies, as when a server gives every choice of a request the same seed."""
        is_random = sampling.temperature > 0 and sampling.top_k != 1
        if not (is_random and len(choices) > 1 and all(choices)):
            return False
        first = choices[0]
        assert first is not None
        if len(set(choices)) > 1:
            self._has_seen_choices_differ = True
        elif self._has_seen_choices_differ:
            return False
        elif len(first.text) + len(first.reasoning) >= _LONG_SAMPLE:
            self.copies_choices = True
            self.warn(
                "copies",
                "the choices of one request were all the same, as when a server gives them one seed. Only the first "
                "is kept, and samples are now asked for one at a time",
            )
            return True
        else:
            self._short_copies += 1
            if self._short_copies == _SHORT_COPIES:
                self.warn(
                    "short copies",
                    "the choices of each request have been all the same. If the server gives them one seed, every "
                    "pass rate will look like 0 or 1: pass --samples-per-request 1, with a new --revision",
                )
        return False

    def _check_model(self, name: object) -> None:
        if not (name and isinstance(name, str)):
            return
        if not self.served_model:
            self.served_model = self._remembered(name)
        if name != self.served_model:
            self.warn(
                f"model {name}",
                f"the server's model changed from {brief(self.served_model, 80)} to {brief(name, 80)}, so the samples "
                "of two models are being mixed. To keep them apart, run this again with a new --revision",
            )

    def _remembered(self, name: str) -> str:
        """Return the name that the stored samples came with, which is this one if there was none."""
        if self._file:
            with suppress(OSError, ValueError, LookupError, TypeError):
                return str(json.loads(self._file.read_bytes())["model"])
            with suppress(OSError):  # it is only for a warning
                write_atomically(self._file, json.dumps({"format_version": SERVED_FORMAT, "model": name}))
        return name
