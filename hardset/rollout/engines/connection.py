"""HTTP to one server: a request goes out, and its reply comes back whole, whether or not it was streamed."""

import asyncio
import json
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.request import getproxies, proxy_bypass

import aiohttp

from hardset.rollout.engines.address import Address
from hardset.rollout.engines.base import Fault
from hardset.rollout.engines.complaints import retry_after
from hardset.rollout.engines.events import StreamedReply

_CONNECT_SECONDS = 4
_IDLE_SECONDS = 4
"""The seconds for which an idle connection is kept. vLLM closes one that has been idle for 5."""
_GATHER_SECONDS, _BUFFER_BYTES = 1, 1 << 20
MALFORMED_REPLY = (ValueError, TypeError, AttributeError, LookupError)
"""The errors that reading a reply of the wrong shape raises."""


class Response(NamedTuple):
    status: int
    body: Any
    """The reply's JSON, or else its text."""
    retry_after: float | None = None
    was_streamed: bool = False


class Connection:
    def __init__(self, address: Address, timeout: float) -> None:
        self._address, self._timeout = address, timeout
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=_CONNECT_SECONDS),
            read_bufsize=_BUFFER_BYTES,
            proxy=None if proxy_bypass(address.parts.netloc) else getproxies().get(address.parts.scheme),
        )

    async def post(self, path: str, body: dict[str, Any]) -> Response:
        """Send a request, and return its whole reply. Raises Fault if no whole reply comes."""
        stream = StreamedReply()
        try:
            async with self._session.request(
                "POST", f"{self._address.base}/{path}", json=body, **self._options()
            ) as got:
                if not (got.ok and got.content_type == "text/event-stream"):
                    text = await got.text("utf-8", "replace")
                    return Response(got.status, _json_or_text(text), retry_after(got.headers))
                await _read(got.content, stream)
            reply = stream.whole()
        except (aiohttp.ClientError, TimeoutError, *MALFORMED_REPLY) as error:
            raise self._fault(error, stream.has_text) from None
        if "error" in reply and stream.has_text:
            raise Fault("wasted", f"{self._address.name} broke off a reply: {self._address.hide(reply['error'])}")
        return Response(200, {"error": reply["error"]} if "error" in reply else reply, was_streamed=True)

    async def ask(self, url: str, body: dict[str, Any] | None = None) -> Any:
        """Return the JSON of a quick request that is free, or None if the server has no answer to it."""
        options: dict[str, Any] = self._options() | {"json": body, "timeout": aiohttp.ClientTimeout(_CONNECT_SECONDS)}
        with suppress(aiohttp.ClientError, TimeoutError, ValueError):
            async with self._session.request("POST" if body else "GET", url, **options) as got:
                return await got.json(content_type=None) if got.ok else None
        return None

    async def close(self) -> None:
        await self._session.close()

    def _options(self) -> dict[str, Any]:
        """Return the headers and the query for a request.

        The headers are not the session's own, which aiohttp would show to a proxy too.
        """
        return {"headers": self._address.headers, "params": self._address.query}

    def _fault(self, error: Exception, has_begun: bool) -> Fault:
        """Return the Fault for an error. `has_begun` says whether the model had begun to write."""
        name = self._address.name
        if isinstance(error, aiohttp.ConnectionTimeoutError):
            return Fault("unreachable", f"cannot reach {name} (timed out)")
        if isinstance(error, aiohttp.ClientConnectorError):
            return Fault("unreachable", f"cannot reach {name} ({self._address.hide(error.os_error)})")
        if isinstance(error, aiohttp.ClientHttpProxyError):  # its own text holds the proxy's password
            return Fault("unreachable", f"cannot reach {name} (the proxy answered HTTP {error.status})")
        if isinstance(error, TimeoutError):
            return Fault("wasted", f"{name} sent no reply within the timeout of {self._timeout:g} s")
        what = "dropped the connection" if isinstance(error, aiohttp.ClientError) else "garbled its stream"
        return Fault("wasted" if has_begun else "failed", f"{name} {what} ({type(error).__name__})")


async def _read(content: aiohttp.StreamReader, stream: StreamedReply) -> None:
    """Read a stream to its end. Waking for every token would take more time than a command has at full speed."""
    while not (stream.has_text or content.at_eof()):
        stream.feed(await content.readany())
    while not content.at_eof():
        with suppress(TimeoutError):  # the request's own timeout, like any failure, is raised again by the read
            async with asyncio.timeout(_GATHER_SECONDS):
                await content.wait_eof()
        stream.feed(content.read_nowait())


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
