"""Reads the provider's own usage figures out of its reply."""

import json
from contextlib import suppress
from typing import Any

from billing.prices import Usage


class Meter:
    def __init__(self) -> None:
        self._figures: dict[str, Any] = {}
        self._final = False
        self._events: set[bytes] = set()
        self._unfinished_line = b""

    def read_message(self, body: bytes) -> None:
        with suppress(AttributeError, KeyError, TypeError, ValueError):
            self._update(json.loads(body)["usage"])
            self._final = True

    def read_stream(self, chunk: bytes) -> bytes:
        """Returns the lines that this chunk completes."""
        lines, newline, self._unfinished_line = (self._unfinished_line + chunk).rpartition(b"\n")
        for line in lines.splitlines():
            if line.startswith(b"event:"):
                self._events.add(line.removeprefix(b"event:").strip())
            if line.startswith(b"data:") and b'"usage"' in line:
                with suppress(AttributeError, KeyError, TypeError, ValueError):
                    event = json.loads(line.removeprefix(b"data:"))
                    if event["type"] == "message_start":
                        self._update(event["message"]["usage"])
                    elif event["type"] == "message_delta":
                        self._update(event["usage"])
                        self._final = "output_tokens" in event["usage"]
        return lines + newline

    @property
    def refused(self) -> bool:
        """The stream held an error and nothing else, which the provider does not bill."""
        return self._events - {b"ping"} == {b"error"}

    def usage(self) -> Usage | None:
        """None unless the final figures arrived, and make sense."""
        figures = self._figures
        split = figures.get("cache_creation")
        counts = [
            figures.get("input_tokens"),
            figures.get("output_tokens"),
            figures.get("cache_read_input_tokens", 0),
            figures.get("cache_creation_input_tokens", 0),
            (split.get("ephemeral_1h_input_tokens") or 0) if isinstance(split, dict) else 0,
        ]
        valid = [count for count in counts if type(count) is int and 0 <= count < 10**9]
        failed_before_output = self._events - {b"ping"} == {b"message_start", b"error"}
        if not (self._final or failed_before_output) or len(valid) != len(counts):
            return None
        fresh, output, read, written, written_1h = valid
        return Usage(fresh, output, read, max(written - written_1h, 0), written_1h)

    def _update(self, figures: dict[str, Any]) -> None:
        # Later figures are running totals, and leave out or null what has not changed.
        self._figures.update({name: value for name, value in figures.items() if value is not None})
