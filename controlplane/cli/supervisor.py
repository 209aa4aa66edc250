"""Keeps child processes running, and stops them all when it is told to stop."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

from controlplane.cli.services import SUPERVISED

logger = logging.getLogger(__name__)

_RESTART_PAUSE_SECONDS = 2
_GRACE_SECONDS = 4


@dataclass
class _Child:
    arguments: list[str]
    descriptors: list[int]
    process: subprocess.Popen[bytes] = field(init=False)
    started_at: float = field(init=False)

    def start(self) -> None:
        self.started_at = time.monotonic()
        self.process = subprocess.Popen(
            # -P: a package named `agents` or `runs` in the current folder must not shadow ours.
            [sys.executable, "-P", "-m", "controlplane", *self.arguments],
            env={**os.environ, SUPERVISED: "1"},
            stdin=subprocess.PIPE,
            pass_fds=self.descriptors,
            # Ctrl-C reaches only the supervisor, which stops each child once.
            process_group=0,
        )


class Supervisor:
    def __init__(self) -> None:
        self._children: list[_Child] = []
        self._stop = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: self._stop.set())

    def start(self, command: str, listener: int | None = None) -> None:
        child = _Child([command], []) if listener is None else _Child([command, f"--fd={listener}"], [listener])
        child.start()
        self._children.append(child)

    def watch(self, seconds: float) -> bool:
        """Restarts any child that has exited. False once it is time to stop."""
        if self._stop.wait(seconds):
            return False
        for child in self._children:
            if child.process.poll() is not None and time.monotonic() - child.started_at > _RESTART_PAUSE_SECONDS:
                logger.warning(
                    "The %s process exited (%s); restarting it.", child.arguments[0], child.process.returncode
                )
                child.start()
        return True

    def close(self) -> None:
        for child in self._children:
            child.process.terminate()
        deadline = time.monotonic() + _GRACE_SECONDS
        for child in self._children:
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(max(deadline - time.monotonic(), 0))
            child.process.kill()
            child.process.wait()
