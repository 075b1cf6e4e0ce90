"""The lines of a batch: what is asked in each, and what came of it."""

import json
from contextlib import suppress
from typing import Any, NamedTuple, Self

from hardset.errors import HardsetError, RowError
from hardset.rollout.engines.address import Address
from hardset.rollout.engines.complaints import ErrorReply
from hardset.rollout.engines.connection import MALFORMED_REPLY
from hardset.rollout.engines.dialect import Call
from hardset.rollout.engines.replies import why_no_sample
from hardset.rollout.engines.watch import ReplyMonitor
from hardset.rollout.request import Completion
from hardset.rollout.settings import Sampling

_NEVER_RUN = ("batch_expired", "batch_cancelled")


class SampleRange(NamedTuple):
    """A SampleRange names the samples that one line of a batch is for.

    All its fields are in the line's `custom_id`, which comes back with the reply.
    """

    request_key: bytes
    stream: str
    first: int
    samples: int

    @classmethod
    def read(cls, custom_id: str) -> Self:
        key, stream, first, samples = custom_id.split("-")
        return cls(bytes.fromhex(key), stream, int(first), int(samples))

    def line(self, call: Call) -> bytes:
        custom_id = f"{self.request_key.hex()}-{self.stream}-{self.first}-{self.samples}"
        fields = {"custom_id": custom_id, "method": "POST", "url": f"/v1/{call.path}", "body": call.body}
        return json.dumps(fields).encode() + b"\n"


def outcome(
    line: dict[str, Any], asked: SampleRange, sampling: Sampling, watch: ReplyMonitor, address: Address
) -> dict[int, Completion] | HardsetError:
    """Return a line's samples by their index, or else what went wrong. A line that was never run has no samples."""
    response = line.get("response") or {}
    error = line.get("error")
    status = response.get("status_code") or 500
    body = response.get("body")
    with suppress(*MALFORMED_REPLY):
        if error and error.get("code") in _NEVER_RUN:
            return {}
        if status == 200 and body and body.get("choices"):
            samples = watch.samples(body, asked.samples, sampling)
            found = {index: sample for index, sample in enumerate(samples, asked.first) if sample}
            if found:
                return found
            return RowError("request_failed", f"the batch had {address.hide(why_no_sample(body))}")
    complaint = ErrorReply.read(status, body or error)
    said = f"HTTP {complaint.status}, {address.hide(complaint.message)}"
    if complaint.cause in ("key", "credit", "model"):
        return HardsetError(f"{address.name} could not run a batch: {said}")
    if complaint.cause == "too_long":
        return RowError("prompt_too_long", f"the prompt does not fit the context: {said}")
    return RowError("request_failed", f"it failed in a batch: {said}")
