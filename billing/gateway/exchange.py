"""One request to the provider, and the relay of its reply to the client."""

import asyncio
from contextlib import suppress

import aiohttp

from billing.gateway.callers import Caller
from billing.gateway.key_trouble import key_trouble
from billing.gateway.meter import Meter, counts
from billing.gateway.requests import ModelRequest
from billing.refusals import CallRefused, Code
from controlplane.asgi_io import Send, send_head
from controlplane.credentials.outbound import NEVER_SENT, Outbound, no_answer
from controlplane.errors import Refused

STALLED_CLIENT_SECONDS = 30
_REPLY_HEADERS = ("content-type", "request-id", "x-request-id", "retry-after", "x-should-retry")
_COUNT_TIMEOUT = aiohttp.ClientTimeout(total=15)


class Exchange:
    def __init__(self, outbound: Outbound, caller: Caller, meter: Meter, send: Send) -> None:
        self.meter = meter
        # True unless the provider refused the request, or cannot have received it.
        self.may_be_billed = True
        self._outbound = outbound
        self._caller = caller
        self._send = send
        self._client_stalled = False
        # A reply that is not a stream is kept for `finish`.
        self._kept: tuple[int, list[tuple[str, str]], bytes] | None = None

    async def forward(self, path: str, body: bytes) -> None:
        """A client that hangs up does not end this: the usage comes last, and is the true charge."""
        caller = self._caller
        try:
            async with self._outbound.request(
                caller.key, "POST", path + caller.query, caller.headers, data=body
            ) as reply:
                self.may_be_billed = reply.status < 300
                headers = [(name, reply.headers[name]) for name in _REPLY_HEADERS if name in reply.headers]
                if reply.status == 200 and reply.content_type == "text/event-stream":
                    await self._relay_stream(reply, headers)
                else:
                    content = await reply.read()
                    self.meter.read_reply(content)
                    self._kept = reply.status, headers, caller.key.redact(content)
        except (aiohttp.ClientError, TimeoutError) as error:
            self.may_be_billed &= not isinstance(error, NEVER_SENT)
            raise CallRefused(Code.PROVIDER, no_answer(caller.key, error)) from None
        except Refused as error:
            self.may_be_billed = False
            raise CallRefused(Code.CREDENTIAL, f"The key is not sent to {caller.key.url}. {error}") from None

    @property
    def is_streamed(self) -> bool:
        return self._kept is None

    @property
    def status(self) -> int:
        return self._kept[0] if self._kept else 200

    @property
    def key_trouble(self) -> str | None:
        return key_trouble(self._caller.key, self.status, self.meter.error)

    async def finish(self) -> None:
        body = b""
        if self._kept:
            status, headers, body = self._kept
            await send_head(self._send, status, [*headers, ("content-length", str(len(body)))])
        await self._pass_on(body, more=False)

    async def _relay_stream(self, reply: aiohttp.ClientResponse, headers: list[tuple[str, str]]) -> None:
        await send_head(self._send, reply.status, headers)
        # A cut stream is passed on as one that ends early.
        with suppress(aiohttp.ClientError, TimeoutError):
            async for chunk in reply.content.iter_any():
                lines = self._caller.key.redact(self.meter.read_stream(chunk))
                await self._pass_on(lines, more=True)

    async def _pass_on(self, body: bytes, *, more: bool) -> None:
        """A client that stops reading is left behind, or it could keep the call's hold open for ever."""
        if not self._client_stalled:
            try:
                async with asyncio.timeout(STALLED_CLIENT_SECONDS):
                    await self._send({"type": "http.response.body", "body": body, "more_body": more})
            except TimeoutError:
                self._client_stalled = True


async def count_tokens(outbound: Outbound, caller: Caller, request: ModelRequest) -> int | None:
    """The provider's count of the prompt, or None where it offers none."""
    with suppress(aiohttp.ClientError, TimeoutError, Refused, KeyError, TypeError, ValueError):
        async with outbound.request(
            caller.key,
            "POST",
            request.dialect.count_path + caller.query,
            caller.headers,
            data=request.for_counting(),
            raise_for_status=True,
            timeout=_COUNT_TIMEOUT,
        ) as reply:
            return counts((await reply.json())["input_tokens"])[0] or None
    return None
