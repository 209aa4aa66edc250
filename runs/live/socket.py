"""/ws/runs/{id}?after=SEQ: every event after the cursor, once and in order."""

import asyncio
import logging
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.conf import settings

from controlplane.asgi_io import header
from controlplane.teams.access import member_for_token
from runs.events import as_json
from runs.live.tail import Watcher, tail
from runs.models import Event, Run
from runs.pages.timeline import render_event

logger = logging.getLogger(__name__)

_BATCH = 200
_CLOSE_FORBIDDEN = 4403
_CLOSE_SERVER_ERROR = 4500


class RunSocket(AsyncJsonWebsocketConsumer):
    # The tail does the listening, so a socket needs no subscription of its own.
    channel_layer_alias = "none"
    _pump: "asyncio.Task[None] | None" = None

    async def connect(self) -> None:
        query = dict(parse_qsl(self.scope["query_string"].decode("latin-1")))
        after = query.get("after", "0")
        self._watcher = Watcher(self.scope["url_route"]["kwargs"]["run_id"], 0)
        # The run page asks for each event's row as well, rendered by the template that rendered the page.
        self._with_html = "html" in query
        if not (after.isascii() and after.isdigit() and len(after) < 10 and await self._may_watch()):
            await self.close()
            return
        self._watcher.cursor = int(after)
        await self.accept()
        self._pump = asyncio.create_task(self._send_events())

    async def disconnect(self, code: int) -> None:
        if self._pump:
            self._pump.cancel()

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None, **kwargs: Any) -> None:
        """Watchers have nothing to say."""

    async def _send_events(self) -> None:
        watcher = self._watcher
        try:
            with tail.watching(watcher):
                # Asked each time, so that someone who has lost access hears no more.
                while await self._may_watch():
                    watcher.behind.clear()
                    events = await self._next_events()
                    for event in events:
                        await self.send_json(event)
                        watcher.cursor = event["seq"]
                    if len(events) < _BATCH:
                        await watcher.behind.wait()
            await self.close(_CLOSE_FORBIDDEN)
        except OSError:
            pass  # The client left in mid-batch.
        except Exception:
            logger.exception("The socket of run %s failed", watcher.run_id)
            await self.close(_CLOSE_SERVER_ERROR)

    @database_sync_to_async
    def _may_watch(self) -> bool:
        scope, run = dict(self.scope), Run.objects.filter(pk=self._watcher.run_id)
        if authorization := header(scope, "authorization"):
            member = member_for_token(authorization.partition(" ")[2])
            return member is not None and run.filter(team=member.team).exists()
        # A browser sends its cookies from any site's page, and no policy stops that for a websocket.
        origin = header(scope, "origin")
        if origin and origin != settings.PUBLIC_URL and urlsplit(origin).netloc != header(scope, "host"):
            return False
        user = self.scope["user"]
        return bool(user and user.is_authenticated and run.filter(team__memberships__user=user.pk).exists())

    @database_sync_to_async
    def _next_events(self) -> list[dict[str, Any]]:
        events = Event.objects.filter(run_id=self._watcher.run_id, seq__gt=self._watcher.cursor)[:_BATCH]
        return [as_json(event) | ({"html": render_event(event)} if self._with_html else {}) for event in events]
