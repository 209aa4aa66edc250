"""Reads the provider's own usage figures, and its error if there is one, out of its reply."""

import json
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any

from billing.prices import Usage

_UNREADABLE = (AttributeError, KeyError, RecursionError, TypeError, ValueError)


class Meter(ABC):
    # Any other event of a stream is output.
    opening_events: frozenset[str]
    failing_events = frozenset({"error"})

    def __init__(self) -> None:
        self.error: dict[str, Any] = {}
        self._figures: dict[str, Any] = {}
        self._final = self._failed = self._output_began = False
        self._unfinished_line = bytearray()

    def read_reply(self, body: bytes) -> None:
        with suppress(*_UNREADABLE):
            reply = json.loads(body)
            self._read_error(reply)
            self._update(reply["usage"])
            self._final = True

    def read_stream(self, chunk: bytes) -> bytes:
        """Returns the lines that this chunk completes."""
        end, newline, rest = chunk.rpartition(b"\n")
        lines = bytes(self._unfinished_line + end + newline) if newline else b""
        if newline:
            self._unfinished_line.clear()
        self._unfinished_line += rest
        for line in lines.splitlines():
            # Nearly all of a stream is output, and is not worth parsing.
            if not self._output_began or b'"usage"' in line:
                with suppress(*_UNREADABLE):
                    self._read_line(line)
        return lines

    @property
    def failed_before_output(self) -> bool:
        return self._failed and not self._output_began

    def usage(self) -> Usage | None:
        """None unless the last figures arrived, and make sense."""
        if self._final or self.failed_before_output:
            with suppress(*_UNREADABLE):
                return self._usage(self._figures)
        return None

    @abstractmethod
    def _read_event(self, event: dict[str, Any]) -> None: ...

    @abstractmethod
    def _usage(self, figures: dict[str, Any]) -> Usage: ...

    def _read_line(self, line: bytes) -> None:
        field, _, value = line.partition(b":")
        if field == b"event":
            self._note(value.strip().decode())
        elif field == b"data":
            event = json.loads(value)
            self._note(event["type"])
            if event["type"] in self.failing_events:
                self.error = event
                self._read_error(event.get("response", event))
            self._read_event(event)

    def _note(self, kind: str) -> None:
        if kind in self.failing_events:
            self._failed = True
        elif kind not in self.opening_events:
            self._output_began = True

    def _read_error(self, holder: dict[str, Any]) -> None:
        if isinstance(holder.get("error"), dict):
            self.error = holder["error"]

    def _update(self, figures: dict[str, Any]) -> None:
        # Later figures are running totals, and leave out or null what has not changed.
        self._figures.update({name: value for name, value in figures.items() if value is not None})


def counts(*figures: Any) -> tuple[int, ...]:
    if not all(type(figure) is int and 0 <= figure < 10**8 for figure in figures):
        raise ValueError
    return figures
