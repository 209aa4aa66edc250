"""The host's own way out: directly, or through the proxy that its environment names."""

import re
import socket
from base64 import b64encode
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from http.client import parse_headers
from ipaddress import ip_address, ip_network
from urllib.parse import SplitResult, unquote, urlsplit

from agents.sandbox.hosts import authority, is_loopback

_CONNECT_SECONDS = 15


@dataclass(frozen=True)
class UpstreamProxy:
    host: str
    port: int
    authorization: str = field(repr=False)

    @property
    def headers(self) -> dict[str, str]:
        return {"Proxy-Authorization": self.authorization} if self.authorization else {}

    def connect(self) -> socket.socket:
        try:
            return socket.create_connection((self.host, self.port), _CONNECT_SECONDS)
        except OSError as error:
            raise OSError(f"the upstream proxy does not answer ({error.strerror or error})") from None

    def tunnel(self, target: str, port: int) -> socket.socket:
        address = authority(target, port)
        lines = [f"CONNECT {address} HTTP/1.1", f"Host: {address}", *map(": ".join, self.headers.items()), "", ""]
        with ExitStack() as unless_it_works:
            server = unless_it_works.enter_context(self.connect())
            server.sendall("\r\n".join(lines).encode())
            with server.makefile("rb", buffering=0) as reply:
                # Only the status is passed on: a proxy's error page may quote the credentials.
                status = re.match(rb"HTTP/\S+ (\d{3})", reply.readline(1000))
                if not status or status[1] != b"200":
                    raise OSError(f"the upstream proxy answered {status[1].decode() if status else 'nothing'}")
                parse_headers(reply)
            unless_it_works.pop_all()
        return server


class Upstream:
    def __init__(self, environ: Mapping[str, str]) -> None:
        def setting(name: str) -> str:
            return (environ.get(name) or environ.get(name.upper(), "")).strip()

        self._urls = {scheme: setting(f"{scheme}_proxy") for scheme in ("http", "https")}
        self._exempt = setting("no_proxy").lower().replace(",", " ").split()

    def proxy(self, scheme: str) -> UpstreamProxy | None:
        if not (text := self._urls[scheme]):
            return None
        with suppress(ValueError):
            url = urlsplit(text if "://" in text else f"http://{text}")
            if url.scheme == "http" and url.hostname:
                return UpstreamProxy(url.hostname, url.port or 80, basic_authorization(url))
        raise OSError(f"{scheme.upper()}_PROXY must look like http://[user:password@]host:port")

    def proxy_for(self, scheme: str, host: str, port: int) -> UpstreamProxy | None:
        is_exempt = is_loopback(host) or any(_exempts(entry, host, port) for entry in self._exempt)
        return None if is_exempt else self.proxy(scheme)


def connect(targets: Sequence[str], port: int, proxy: UpstreamProxy | None) -> socket.socket:
    """To the first of these names or addresses that answers."""

    def attempt(target: str) -> socket.socket:
        return proxy.tunnel(target, port) if proxy else socket.create_connection((target, port), _CONNECT_SECONDS)

    for target in targets[:-1]:
        with suppress(OSError):
            return attempt(target)
    return attempt(targets[-1])


def basic_authorization(url: SplitResult) -> str:
    """The header value for the credentials in a URL. Empty if it has none."""
    if not (url.username or url.password):
        return ""
    return "Basic " + b64encode(f"{unquote(url.username or '')}:{unquote(url.password or '')}".encode()).decode()


def _exempts(entry: str, host: str, port: int) -> bool:
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    domain = entry.removesuffix(f":{port}").strip("*.[]")
    return entry == "*" or host == domain or host.endswith(f".{domain}")
