"""The metering proxy, as a bare ASGI app: reserve, forward, settle."""

import asyncio
import logging
import time
from contextlib import suppress
from functools import partial

import aiohttp
from django.db import DatabaseError, InterfaceError

from billing import ledger
from billing.gateway.callers import Caller, Callers, KeyChanged, reserve_for
from billing.gateway.database import Database
from billing.gateway.dialects import COUNTING, METERED
from billing.gateway.exchange import Exchange, count_tokens
from billing.gateway.requests import ModelRequest
from billing.ledger import Reservation
from billing.refusals import CallRefused, Code
from controlplane.asgi_io import Receive, Scope, Send, TooLarge, read_body, send_json
from controlplane.credentials.actions import note_key_refused, note_key_used, note_key_working
from controlplane.credentials.outbound import Outbound

logger = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 32_000_000
_MAX_WAIT_FOR_HOLDS_SECONDS = 300
_TIMEOUT = aiohttp.ClientTimeout(connect=15, sock_read=300)


class Gateway:
    _outbound: Outbound

    def __init__(self) -> None:
        self._database = Database()
        self._callers = Callers(self._database)
        self._open_holds: set[int] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(receive, send)
            return
        try:
            await self._serve(scope, receive, send)
        except CallRefused as refusal:
            # In a shape that both providers' clients read.
            body = {"type": "error", "error": {"type": refusal.code, "code": refusal.code, "message": str(refusal)}}
            await send_json(send, refusal.status, body, [("x-shiftboss-refusal", refusal.code)])

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        dialect = METERED.get(path) or COUNTING.get(path)
        if scope["method"] != "POST" or dialect is None:
            raise CallRefused(Code.UNKNOWN_ROUTE, f"The gateway forwards only POST to {', '.join(METERED | COUNTING)}.")
        caller = await self._callers.identify(scope, dialect)
        try:
            raw = await read_body(scope, receive, MAX_REQUEST_BYTES)
        except TooLarge:
            raise CallRefused(Code.TOO_LARGE, "The request is over the gateway's limit of 32 MB.") from None
        request = ModelRequest(dialect, raw, for_counting=path in COUNTING)
        while True:
            try:
                return await self._call(caller, path, request, receive, send)
            except KeyChanged:
                caller = await self._callers.identify(scope, dialect)

    async def _call(self, caller: Caller, path: str, request: ModelRequest, receive: Receive, send: Send) -> None:
        exchange = Exchange(self._outbound, caller, request.dialect.new_meter(), send)
        if path in COUNTING:
            await self._database(caller.require_same_key)
            await exchange.forward(path, request.for_counting())
            await self._note_use(caller)
        elif reservation := await self._reserve(caller, request, receive):
            await self._metered(exchange, request, reservation)
            await self._note_use(caller)
            await self._watch_key(caller, exchange, reservation.hold.model)
        else:
            return
        # The reply ends only now, so that a client that has read it whole finds it in the ledger.
        await exchange.finish()

    async def _reserve(self, caller: Caller, request: ModelRequest, receive: Receive) -> Reservation | None:
        """None if the client hangs up while it waits for other calls' holds."""
        reserve = partial(reserve_for, caller)
        with suppress(ledger.DoesNotFit):
            return await self._database(reserve, request.demand(), may_lower=False)
        demand = request.demand(await count_tokens(self._outbound, caller, request))
        deadline = time.monotonic() + _MAX_WAIT_FOR_HOLDS_SECONDS
        while time.monotonic() < deadline:
            with suppress(ledger.BlockedByHolds):
                return await self._database(reserve, demand)
            with suppress(TimeoutError):
                await asyncio.wait_for(receive(), 0.1)  # After the body, all that can arrive is a disconnect.
                return None
        raise CallRefused(Code.PROVIDER, "Other calls have held the rest of the budget for five minutes.")

    async def _metered(self, exchange: Exchange, request: ModelRequest, reservation: Reservation) -> None:
        hold = reservation.hold
        self._open_holds.add(hold.pk)
        try:
            await exchange.forward(request.dialect.path, request.with_output_limit(reservation.output_tokens))
        finally:
            try:
                if exchange.may_be_billed and (usage := exchange.meter.usage()):
                    await self._database(
                        ledger.settle, reservation, usage, answered=not exchange.meter.failed_before_output
                    )
                elif exchange.may_be_billed and not exchange.meter.failed_before_output:
                    await self._database(ledger.settle_at_hold, hold)
                else:
                    await self._database(ledger.release, hold)
            finally:
                self._open_holds.discard(hold.pk)

    async def _note_use(self, caller: Caller) -> None:
        if not caller.key.was_just_used:
            await self._database(note_key_used, caller.key)

    async def _watch_key(self, caller: Caller, exchange: Exchange, model: str) -> None:
        if trouble := exchange.key_trouble:
            only_for = model if exchange.status == 403 else ""
            whose = await self._database(note_key_refused, caller.key, trouble, only_for)
            if not exchange.is_streamed:
                raise CallRefused(Code.CREDENTIAL, f"The provider refused {whose} for {model} ({trouble}).")
        elif caller.key.was_refused and caller.key.refused_model in ("", model) and exchange.meter.usage():
            await self._database(note_key_working, caller.key)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        async with Outbound(_TIMEOUT) as self._outbound:
            renewal = asyncio.create_task(self._renew_holds())
            await send({"type": "lifespan.startup.complete"})
            await receive()
            renewal.cancel()
            self._callers.close()
        await self._database.close()
        await send({"type": "lifespan.shutdown.complete"})

    async def _renew_holds(self) -> None:
        while True:
            await asyncio.sleep(ledger.HOLD_LIFE.total_seconds() / 4)
            try:
                if self._open_holds:
                    await self._database(ledger.renew, list(self._open_holds))
            except (DatabaseError, InterfaceError):
                logger.exception("Could not renew the open holds")
