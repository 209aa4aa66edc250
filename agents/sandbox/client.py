"""The host's handle on a sandbox. Everything that comes back from inside is untrusted."""

import base64
import json
import socket
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psutil

from agents.sandbox import launch
from agents.sandbox.egress import EgressProxy, HostRuling
from agents.sandbox.launch import SandboxSpec
from agents.text import printable

_CHUNK_BYTES = 4_000_000
_MAX_REPLY_BYTES = 4 * _CHUNK_BYTES
_GRACE_SECONDS = 30


class SandboxDied(Exception):
    """The sandbox could not start, or ended in mid-request. The next request starts a new one."""


class SandboxClosed(Exception):
    """The sandbox was closed for good from another thread."""


@dataclass(frozen=True)
class CommandResult:
    exit_code: int
    output: str
    timed_out: bool
    seconds: float
    refused_hosts: list[str]


class Sandbox:
    """Starts on first use. Use it from a thread that outlives it: bubblewrap dies with that thread."""

    def __init__(self, spec: SandboxSpec) -> None:
        self.spec = spec
        # Folders that come first on PATH, for a project's own tools.
        self.tool_folders: list[str] = []
        self.host_ruling: HostRuling = lambda host, port: None
        self._read_only = False
        self._running: tuple[subprocess.Popen[bytes], socket.socket, EgressProxy] | None = None
        self._closed = False
        self._lock = threading.Lock()
        self._pid_file = spec.folder / "sandbox.pid"

    def run(
        self,
        command: str,
        *,
        env: Mapping[str, str] | None = None,
        timeout_seconds: float = 120,
        limit_bytes: int = 30_000,
    ) -> CommandResult:
        started = time.monotonic()
        reply = self._request(
            timeout_seconds + _GRACE_SECONDS,
            operation="run",
            command=command,
            env={"PATH": self.path(self.tool_folders), **(env or {})},
            timeout_seconds=timeout_seconds,
            limit_bytes=limit_bytes,
        )
        return CommandResult(
            exit_code=reply["exit_code"],
            output=printable(reply["output"]),
            timed_out=reply["timed_out"],
            seconds=time.monotonic() - started,
            refused_hosts=[printable(host) for host in self._start()[2].take_refused()],
        )

    def path(self, first: list[str]) -> str:
        return ":".join([*first, launch.environment(self.spec)["PATH"]])

    def chunks(self, path: str, limit_bytes: int) -> Iterator[bytes]:
        """The file's content, or OSError as soon as it proves longer than the limit."""
        for offset in range(0, limit_bytes + 1, _CHUNK_BYTES):
            reply = self._request(_GRACE_SECONDS, operation="read", path=path, offset=offset, limit_bytes=_CHUNK_BYTES)
            chunk = base64.b64decode(reply["content"])
            if offset + len(chunk) > limit_bytes:
                raise OSError(0, f"Larger than {limit_bytes // 10**6} MB")
            yield chunk
            if len(chunk) < _CHUNK_BYTES:
                return

    def read(self, path: str, limit_bytes: int = 10_000_000) -> bytes:
        return b"".join(self.chunks(path, limit_bytes))

    def write(self, path: str, content: bytes) -> None:
        self._request(_GRACE_SECONDS, operation="write", path=path, content=base64.b64encode(content).decode())

    def set_read_only(self, read_only: bool) -> None:
        if read_only != self._read_only:
            self.stop()
            self._read_only = read_only

    def stop(self) -> None:
        """Ends every process inside. The workspace and HOME stay."""
        with self._lock:
            if self._running:
                process, channel, proxy = self._running
                self._running = None
                _kill_tree(process.pid)
                process.wait()
                with suppress(OSError):
                    channel.shutdown(socket.SHUT_RDWR)
                channel.close()
                proxy.close()

    def close(self) -> None:
        self._closed = True
        self.stop()

    def kill_predecessor(self) -> None:
        """Ends the sandbox of a worker that lost its lease and may still be alive."""
        with suppress(FileNotFoundError, ValueError, psutil.Error):
            pid, born = json.loads(self._pid_file.read_text())
            # A process id is reused; with its start time it is not.
            if abs(psutil.Process(pid).create_time() - born) < 2:
                _kill_tree(pid)

    def _start(self) -> tuple[subprocess.Popen[bytes], socket.socket, EgressProxy]:
        with self._lock:
            if self._closed:
                raise SandboxClosed
            if self._running is None:
                self.spec.workspace.mkdir(parents=True, exist_ok=True)
                self.spec.home.mkdir(exist_ok=True)
                proxy = EgressProxy(self.spec.egress_socket, self.spec.allow_list, lambda *to: self.host_ruling(*to))
                ours, theirs = socket.socketpair()
                with theirs:
                    process = subprocess.Popen(
                        launch.command(self.spec, read_only=self._read_only),
                        env=launch.environment(self.spec),
                        cwd=self.spec.workspace,
                        stdin=theirs.fileno(),
                        stdout=theirs.fileno(),
                        stderr=theirs.fileno(),
                        start_new_session=True,
                    )
                self._running = process, ours, proxy
                self._pid_file.write_text(json.dumps([process.pid, psutil.Process(process.pid).create_time()]))
            return self._running

    def _request(self, wait_seconds: float, /, **request: object) -> dict[str, Any]:
        channel, line = self._start()[1], b""
        try:
            channel.settimeout(wait_seconds)
            channel.sendall(json.dumps(request).encode() + b"\n")
            with channel.makefile("rb") as replies:
                line = replies.readline(_MAX_REPLY_BYTES)
            reply: dict[str, Any] = json.loads(line)
        except (OSError, ValueError):
            self.stop()
            if self._closed:
                raise SandboxClosed from None
            raise SandboxDied(printable(line[:500].decode(errors="replace")).strip() or "it was killed") from None
        if "error" in reply:
            raise OSError(reply["errno"], reply["error"])
        return reply


def _kill_tree(pid: int) -> None:
    with suppress(psutil.Error):
        top = psutil.Process(pid)
        for process in (*top.children(recursive=True), top):
            with suppress(psutil.Error):
                process.kill()
