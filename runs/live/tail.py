"""One reader per web process notices new events, and wakes the sockets that watch their runs."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from channels.db import database_sync_to_async
from channels.layers import get_channel_layer

from runs.events import WAKE_GROUP
from runs.models import Run

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.08
# With Redis, a writer wakes the reader, and polling is only the safety net.
_SAFETY_POLL_SECONDS = 1


class Watcher:
    def __init__(self, run_id: int, cursor: int) -> None:
        self.run_id = run_id
        self.cursor = cursor
        self.behind = asyncio.Event()


class Tail:
    def __init__(self) -> None:
        self._watchers: set[Watcher] = set()
        self._tasks: list[asyncio.Task[None]] = []

    @contextmanager
    def watching(self, watcher: Watcher) -> Iterator[None]:
        if not self._watchers:
            woken = asyncio.Event()
            self._tasks = [asyncio.create_task(self._read(woken)), asyncio.create_task(_listen(woken))]
        self._watchers.add(watcher)
        try:
            yield
        finally:
            self._watchers.remove(watcher)
            if not self._watchers:
                for task in self._tasks:
                    task.cancel()

    async def _read(self, woken: asyncio.Event) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_SAFETY_POLL_SECONDS if get_channel_layer() else _POLL_SECONDS):
                    await woken.wait()
            woken.clear()
            try:
                newest = await _newest_seqs({watcher.run_id for watcher in self._watchers})
            except Exception:
                logger.exception("Could not read the event table")
                await asyncio.sleep(_SAFETY_POLL_SECONDS)
                continue
            for watcher in self._watchers:
                if newest.get(watcher.run_id, 0) > watcher.cursor:
                    watcher.behind.set()


async def _listen(woken: asyncio.Event) -> None:
    while layer := get_channel_layer():
        try:
            channel = await layer.new_channel()
            await layer.group_add(WAKE_GROUP, channel)
            while True:
                await layer.receive(channel)
                woken.set()
        except Exception as error:
            logger.warning("Live events fall back to polling while Redis is away: %s", error)
            await asyncio.sleep(10)


@database_sync_to_async
def _newest_seqs(run_ids: set[int]) -> dict[int, int]:
    return dict(Run.objects.filter(pk__in=run_ids).values_list("id", "last_seq"))


tail = Tail()
