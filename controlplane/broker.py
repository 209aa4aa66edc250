"""kombu's filesystem transport, made safe for a reader that polls while a writer writes."""

import time
import uuid
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem, virtual
from kombu.utils.json import dumps, loads


class Channel(virtual.Channel):
    """A folder per queue, and a file per message, which is written under another name first."""

    def _folder(self, queue: str) -> Path:
        client: Any = self.connection.client
        folder = Path(client.transport_options["folder"], queue)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _put(self, queue: str, message: Any, **kwargs: Any) -> None:
        draft = self._folder(queue) / f"{time.time_ns()}-{uuid.uuid4().hex}.draft"
        draft.write_text(dumps(message))
        draft.rename(draft.with_suffix(".msg"))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        for message in sorted(self._folder(queue).glob("*.msg")):
            try:
                text = message.read_text()
                message.unlink()
            except FileNotFoundError:
                continue  # Another worker took it.
            if text:  # A power cut can leave an empty file; the sweep sends its message again.
                return loads(text)
        raise Empty

    def _size(self, queue: str) -> int:
        return len(list(self._folder(queue).glob("*.msg")))


class Transport(filesystem.Transport):
    Channel = Channel  # type: ignore[assignment]
