"""The host's upstream proxy, from the usual variables. aiohttp's own support reads them, and .netrc, for each call."""

from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from yarl import URL

from controlplane.errors import Refused


@dataclass(frozen=True)
class Proxy:
    # Without its credentials, since aiohttp's errors quote it.
    url: URL
    headers: dict[str, str] = field(repr=False)


class HostProxies:
    def __init__(self) -> None:
        self._named: dict[str, str] = getproxies_environment()

    def for_url(self, url: URL) -> Proxy | None:
        named = self._named.get(url.scheme, "").strip()
        return _parse(named, url.scheme) if named and not self._is_direct(url) else None

    def _is_direct(self, url: URL) -> bool:
        host = url.raw_host or ""
        exceptions = self._named.get("no", "").replace(",", " ").split()
        # A proxy's loopback is not this host's.
        for network in ("127.0.0.0/8", "::1", *exceptions):
            with suppress(ValueError):
                if ip_address(host) in ip_network(network, strict=False):
                    return True
        names = ",".join(name.removeprefix("*") for name in ("localhost", *exceptions))
        return "*" in exceptions or bool(proxy_bypass_environment(f"{host}:{url.port}", {"no": names}))


def _parse(named: str, scheme: str) -> Proxy:
    with suppress(ValueError):
        url = URL(named if "://" in named else f"http://{named}")
        if url.scheme in ("http", "https") and url.host:
            login = b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode()
            return Proxy(url.origin(), {"Proxy-Authorization": f"Basic {login}"} if url.user or url.password else {})
    raise Refused(f"This host's {scheme.upper()}_PROXY is not an http:// or https:// address. Mend it, and restart.")
