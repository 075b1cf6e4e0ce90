"""The Batch API's calls, through the `openai` client."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import openai
from openai.types import Batch

from hardset.errors import HardsetError
from hardset.rollout.batch.ledger import Entry, Ledger
from hardset.rollout.engines.address import Address

ENDED = ("completed", "expired", "cancelled", "failed")
_DAY = 24 * 3600


class Provider:
    """A Provider submits batches and downloads their results. It notes each step of submitting in the ledger."""

    def __init__(self, client: openai.AsyncOpenAI, ledger: Ledger) -> None:
        self._client, self._ledger = client, ledger

    async def submitted(self, entry: Entry) -> Batch:
        """Return the entry's batch, after doing whichever steps of submitting it are still to do."""
        if entry.batch_id:
            return await self._client.batches.retrieve(entry.batch_id)
        batch = None
        if entry.file_id:
            batch = await self._made_before(entry)
        else:
            file = await self._client.files.create(file=self._ledger.requests_file(entry), purpose="batch")
            entry.file_id = file.id
            self._ledger.save(entry)
        if batch is None:
            batch = await self._create(entry)
        entry.batch_id = batch.id
        self._ledger.save(entry)
        return batch

    async def results(self, batch: Batch, scratch: Path) -> AsyncIterator[dict[str, Any]]:
        """Yield the lines of the batch's replies, and then those of its errors."""
        for file_id in filter(None, (batch.output_file_id, batch.error_file_id)):
            async with self._client.files.with_streaming_response.content(file_id) as response:
                await response.stream_to_file(scratch)
            with scratch.open("rb") as lines:
                for line in filter(bytes.strip, lines):
                    yield json.loads(line)
            scratch.unlink()

    async def _create(self, entry: Entry) -> Batch:
        # The client must not try again by itself: a request that timed out may have made a batch all the same.
        once: Any = self._client.with_options(max_retries=0).batches
        try:
            batch: Batch = await once.create(
                input_file_id=entry.file_id, endpoint=entry.endpoint, completion_window="24h"
            )
        except openai.BadRequestError:
            self._ledger.forget(entry)
            raise
        return batch

    async def _made_before(self, entry: Entry) -> Batch | None:
        """Look for a batch of the entry's file, which a command may have made just before it was killed."""
        async for batch in self._client.batches.list(limit=100):
            if batch.input_file_id == entry.file_id:
                return batch
            if batch.created_at < entry.created - _DAY:  # the newest come first
                break
        return None


@asynccontextmanager
async def provider_at(address: Address, ledger: Ledger) -> AsyncIterator[Provider]:
    reach: dict[str, Any] = {"base_url": address.base, "default_query": address.query}
    account = {"OpenAI-Organization": openai.Omit(), "OpenAI-Project": openai.Omit()}  # unless the address has them
    reach["default_headers"] = account | address.headers
    try:
        async with openai.AsyncOpenAI(api_key=address.key or "none", **reach) as client:
            yield Provider(client, ledger)
    except (openai.OpenAIError, json.JSONDecodeError) as error:
        raise HardsetError(
            f"the Batch API of {address.name} failed: {address.hide(error)}. Running this again submits nothing twice"
        ) from None
