"""The sandbox's only way to the network: an HTTP proxy on a unix socket, with an allow list."""

import socket
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import urlsplit

from agents.sandbox.inside import in_background, splice

_DEFAULT_PORTS = {"http": 80, "https": 443}
_HOP_HEADERS = {"connection", "host", "keep-alive", "proxy-authorization", "proxy-connection"}
_MAX_CONNECTIONS = 128
_MAX_REFUSED_HOSTS = 20
_IDLE_SECONDS = 300


# A team's and a run's word on a host and port: yes, no, or None to leave it to the allow list.
HostRuling = Callable[[str, int], bool | None]


class AllowList:
    """Entries are URLs, or hosts with an optional port (443 if none). `*.` stands for any subdomain."""

    def __init__(self, entries: Iterable[str]) -> None:
        self.addresses = sorted({_address(entry) for entry in entries})

    def allows(self, host: str, port: int) -> bool:
        return any(port == allowed and fnmatchcase(host, pattern) for pattern, allowed in self.addresses)


class EgressProxy:
    def __init__(self, socket_path: Path, allow_list: AllowList, ruling: HostRuling) -> None:
        self.allow_list = allow_list
        self.ruling = ruling
        self.refused: set[str] = set()
        self._slots = threading.Semaphore(_MAX_CONNECTIONS)
        self._socket_path = socket_path
        socket_path.unlink(missing_ok=True)
        self._listener = socket.create_server(str(socket_path), family=socket.AF_UNIX)
        in_background(self._accept)

    def take_refused(self) -> list[str]:
        refused, self.refused = self.refused, set()
        return sorted(refused)

    def close(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)  # Wakes the thread in accept().
        self._listener.close()
        self._socket_path.unlink(missing_ok=True)

    def _accept(self) -> None:
        with suppress(OSError):
            while self._slots.acquire():
                in_background(self._serve, self._listener.accept()[0])

    def _serve(self, client: socket.socket) -> None:
        try:
            with client, suppress(OSError):
                _Request(client, self)
        finally:
            self._slots.release()


class _Request(BaseHTTPRequestHandler):
    # Unbuffered, so that what follows the headers is still in the socket when it is spliced.
    rbufsize = 0
    timeout = _IDLE_SECONDS

    def __init__(self, client: socket.socket, proxy: EgressProxy) -> None:
        self._proxy = proxy
        super().__init__(client, ("sandbox", 0), None)  # type: ignore[arg-type]

    def do_CONNECT(self) -> None:
        self._forward(b"", b"HTTP/1.1 200 Connection established\r\n\r\n")

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        lines = [
            f"{self.command} {url._replace(scheme='', netloc='').geturl() or '/'} HTTP/1.1",
            f"Host: {url.netloc}",
            "Connection: close",
            *(f"{name}: {value}" for name, value in self.headers.items() if name.lower() not in _HOP_HEADERS),
        ]
        self._forward("\r\n".join([*lines, "", ""]).encode("latin-1"), b"")

    do_HEAD = do_POST = do_GET

    def _forward(self, to_server: bytes, to_client: bytes) -> None:
        try:
            host, port = _address(self.path)
        except ValueError:
            self.send_error(400, "Not an address")
            return
        ruled = self._proxy.ruling(host, port)
        if not (self._proxy.allow_list.allows(host, port) if ruled is None else ruled):
            if len(self._proxy.refused) < _MAX_REFUSED_HOSTS:
                self._proxy.refused.add(host[:255] if port in _DEFAULT_PORTS.values() else f"{host[:255]}:{port}")
            self.send_error(403, "Host not on the Shiftboss allow list")
            return
        try:
            server = socket.create_connection((host, port), timeout=15)
        except (OSError, UnicodeError):
            self.send_error(502, "Host not reachable")
            return
        with server:
            server.settimeout(_IDLE_SECONDS)
            server.sendall(to_server)
            self.connection.sendall(to_client)
            splice(self.connection, server)

    def log_message(self, format: str, *args: object) -> None:
        """Refusals reach people through the command's result, not through a log."""


def _address(text: str) -> tuple[str, int]:
    url = urlsplit(text if "://" in text else f"https://{text}")
    if not url.hostname:
        raise ValueError(f"{text!r} is not a host")
    return url.hostname, url.port or _DEFAULT_PORTS.get(url.scheme, 443)
