"""Host names in one spelling, and the allow list."""

import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from ipaddress import ip_address
from urllib.parse import urlsplit

DEFAULT_PORTS = {"http": 80, "https": 443}
_NAME = re.compile(r"(?:(?!-)[a-z0-9_-]{1,63}\.)*[a-z][a-z0-9_-]{0,62}")


class AllowList:
    """Entries are URLs, or hosts with an optional port (443 if none). `*.` stands for any subdomain."""

    def __init__(self, entries: Iterable[str]) -> None:
        self.addresses = sorted({_pattern(entry) for entry in entries})

    def allows(self, host: str, port: int) -> bool:
        return any(port == allowed and fnmatchcase(host, pattern) for pattern, allowed in self.addresses)


def address_of(text: str) -> tuple[str, int]:
    """The host and port of a URL or of `host:port`. Raises ValueError unless the host is well formed."""
    host, port = _split(text)
    return normal_host(host), port


def normal_host(text: str) -> str:
    host = text.lower().removesuffix(".")
    if "%" not in host:
        with suppress(ValueError):
            return str(ip_address(host))
    if re.fullmatch(r"[0-9][0-9a-fx.]*", host):
        with suppress(OSError):  # 127.1 and 0x7f000001 are addresses too.
            return socket.inet_ntoa(socket.inet_aton(host))
    host = host.encode("idna").decode()
    if len(host) > 253 or not _NAME.fullmatch(host):
        raise ValueError(f"{text[:80]!r} is not a host")
    return host


def is_literal(host: str) -> bool:
    return ":" in host or host.replace(".", "").isdigit()


def is_loopback(host: str) -> bool:
    return ip_address(host).is_loopback if is_literal(host) else host.rpartition(".")[2] == "localhost"


def authority(host: str, port: int | None = None) -> str:
    """As a URL or a Host header has it."""
    return (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")


def label(host: str, port: int) -> str:
    """As people are shown it, and as rules and approvals name it."""
    return host if port in DEFAULT_PORTS.values() else f"{host}:{port}"


def _pattern(entry: str) -> tuple[str, int]:
    host, port = _split(entry)
    return host.removesuffix(".") if "*" in host else normal_host(host), port


def _split(text: str) -> tuple[str, int]:
    url = urlsplit(text if "://" in text else f"https://{text}")
    if not url.hostname:
        raise ValueError(f"{text[:80]!r} is not a host")
    return url.hostname, url.port or DEFAULT_PORTS.get(url.scheme, 443)
