"""The metering proxy, as a bare ASGI app: reserve, forward, settle."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import ParamSpec, TypeVar

import aiohttp
from django.db import DatabaseError, InterfaceError, connection

from billing import ledger
from billing.gateway.bounds import MessagesRequest, read_request
from billing.gateway.callers import Caller, identify
from billing.gateway.meter import Meter
from billing.ledger import Reservation
from billing.prices import NoPrice, Price, price_of
from billing.refusals import CallRefused, Code
from controlplane.asgi_io import Receive, Scope, Send, TooLarge, header, read_body, send_head, send_json

logger = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 32_000_000
_MAX_WAIT_FOR_HOLDS_SECONDS = 300
_TIMEOUT = aiohttp.ClientTimeout(connect=15, sock_read=300)
_REQUEST_HEADERS = ("anthropic-version", "anthropic-beta")
_REPLY_HEADERS = ("content-type", "request-id", "retry-after", "x-should-retry")

P = ParamSpec("P")
T = TypeVar("T")


class Gateway:
    _session: aiohttp.ClientSession

    def __init__(self) -> None:
        self._database = ThreadPoolExecutor(1, "gateway-database")
        self._open_holds: set[int] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(receive, send)
            return
        try:
            await self._serve(scope, receive, send)
        except CallRefused as refusal:
            body = {"type": "error", "error": {"type": refusal.code, "message": str(refusal)}}
            await send_json(send, refusal.status, body, [("x-shiftboss-refusal", refusal.code)])

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (scope["method"], scope["path"]) != ("POST", "/v1/messages"):
            raise CallRefused(Code.UNKNOWN_ROUTE, "The gateway forwards only POST /v1/messages.")
        token = header(scope, "x-api-key") or header(scope, "authorization").removeprefix("Bearer ")
        caller = await self._in_database(identify, token)
        try:
            request = read_request(await read_body(scope, receive, MAX_REQUEST_BYTES))
            price = price_of(request.model)
        except TooLarge:
            raise CallRefused(Code.TOO_LARGE, "The request is over the gateway's limit of 32 MB.") from None
        except NoPrice as error:
            raise CallRefused(Code.NO_PRICE, str(error)) from None
        headers = {name: value for name in _REQUEST_HEADERS if (value := header(scope, name))}
        headers |= {"content-type": "application/json", **caller.headers()}

        reservation = await self._reserve(caller, headers, request, price)
        hold, meter, billable = reservation.hold, Meter(), True
        self._open_holds.add(hold.pk)
        try:
            async with self._session.post(
                f"{caller.base_url}/v1/messages",
                data=request.with_output_limit(reservation.output_tokens),
                headers=headers,
                allow_redirects=False,
            ) as reply:
                billable = reply.status < 300
                last_bytes = await _relay(reply, caller, meter, send)
        except (aiohttp.ClientError, TimeoutError) as error:
            # Once the request may have left, the provider may bill it.
            billable &= not isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
            cause = caller.redact(str(error).encode()).decode() or type(error).__name__
            raise CallRefused(Code.PROVIDER, f"No answer from {caller.base_url}: {cause}") from None
        finally:
            self._open_holds.discard(hold.pk)
            if not billable or meter.refused:
                await self._in_database(ledger.release, hold)
            elif usage := meter.usage():
                await self._in_database(ledger.settle, hold, price, usage)
            else:
                await self._in_database(ledger.settle_at_hold, hold)
        # The reply ends only now, so that a client that has read it whole finds it in the ledger.
        await send({"type": "http.response.body", "body": last_bytes})

    async def _reserve(
        self, caller: Caller, headers: dict[str, str], request: MessagesRequest, price: Price
    ) -> Reservation:
        with suppress(ledger.DoesNotFit):
            return await self._in_database(ledger.reserve, caller.grant, request.worst_case(price), may_lower=False)
        call = request.worst_case(price, await self._count_tokens(caller, headers, request))
        deadline = time.monotonic() + _MAX_WAIT_FOR_HOLDS_SECONDS
        while time.monotonic() < deadline:
            with suppress(ledger.BlockedByHolds):
                return await self._in_database(ledger.reserve, caller.grant, call)
            await asyncio.sleep(0.1)
        raise CallRefused(Code.PROVIDER, "Other calls have held the rest of the budget for five minutes.")

    async def _count_tokens(self, caller: Caller, headers: dict[str, str], request: MessagesRequest) -> int | None:
        """The provider's count of the prompt, or None where it offers none."""
        with suppress(aiohttp.ClientError, TimeoutError, KeyError, TypeError, ValueError):
            async with self._session.post(
                f"{caller.base_url}/v1/messages/count_tokens",
                data=request.for_counting(),
                headers=headers,
                allow_redirects=False,
                raise_for_status=True,
                timeout=aiohttp.ClientTimeout(total=15),
            ) as reply:
                count = int((await reply.json())["input_tokens"])
                return count if count > 0 else None
        return None

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        # One jar would carry a cookie from one team's call into another's.
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar(), timeout=_TIMEOUT
        ) as self._session:
            renewal = asyncio.create_task(self._renew_holds())
            await send({"type": "lifespan.startup.complete"})
            await receive()
            renewal.cancel()
        await self._in_database(lambda: connection.close())
        await send({"type": "lifespan.shutdown.complete"})

    async def _renew_holds(self) -> None:
        while True:
            await asyncio.sleep(ledger.HOLD_LIFE.total_seconds() / 4)
            try:
                if self._open_holds:
                    await self._in_database(ledger.renew, list(self._open_holds))
            except (DatabaseError, InterfaceError):
                logger.exception("Could not renew the open holds")

    async def _in_database(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        def call() -> T:
            try:
                return function(*args, **kwargs)
            except (DatabaseError, InterfaceError):
                connection.close()  # So that the next call reconnects.
                raise

        return await asyncio.get_running_loop().run_in_executor(self._database, call)


async def _relay(reply: aiohttp.ClientResponse, caller: Caller, meter: Meter, send: Send) -> bytes:
    """Passes the reply on, but for its last bytes, which it returns.

    A client that hangs up does not end this: the usage comes last, and is the true charge.
    """
    headers = [(name, reply.headers[name]) for name in _REPLY_HEADERS if name in reply.headers]
    if reply.status != 200 or reply.content_type != "text/event-stream":
        body = await reply.read()
        meter.read_message(body)
        await send_head(send, reply.status, headers)
        return caller.redact(body)
    await send_head(send, reply.status, headers)
    # A cut stream is passed on as one that ends early.
    with suppress(aiohttp.ClientError, TimeoutError):
        async for chunk in reply.content.iter_any():
            lines = meter.read_stream(chunk)
            await send({"type": "http.response.body", "body": caller.redact(lines), "more_body": True})
    return b""
