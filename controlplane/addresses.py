"""The address rule: what users and agents name must be on the public internet, unless the operator lists it."""

import socket
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from django.conf import settings

from controlplane.errors import Invalid

_NAT64 = ip_network("64:ff9b::/96")


class PrivateAddress(Invalid):
    def __init__(self, host: str) -> None:
        super().__init__(
            f"{host} is a loopback, private or link-local address. "
            "The operator can allow it in SHIFTBOSS_PRIVATE_ADDRESSES."
        )


def resolve(host: str, port: int) -> list[str]:
    """The host's IP addresses, all checked. Connect to these, since the name may resolve differently next time."""
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
    check_resolved(host, addresses)
    return addresses


def targets(host: str, port: int) -> list[str]:
    """Like `resolve`, but a name that the operator lists stands for itself: perhaps only a proxy can resolve it."""
    return [host] if _is_listed_name(host) else resolve(host, port)


def check_resolved(host: str, addresses: Iterable[str]) -> None:
    if not all(_is_public(address) or _is_listed(host, address) for address in map(_unwrapped, addresses)):
        raise PrivateAddress(host)


def check_typed(host: str) -> None:
    """For a form. A name that does not resolve now passes, since each connection is checked again."""
    with suppress(OSError, UnicodeError):
        resolve(host, 443)


def _unwrapped(text: str) -> IPv4Address | IPv6Address:
    """IPv6 has several ways to carry an IPv4 address."""
    address = ip_address(text)
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    is_site_local = isinstance(address, IPv6Address) and address.is_site_local
    return address.is_global and not (address.is_multicast or address.is_reserved or is_site_local)


def _is_listed(host: str, address: IPv4Address | IPv6Address) -> bool:
    networks = [network for entry in settings.PRIVATE_ADDRESSES if (network := _network(entry))]
    return _is_listed_name(host) or any(address in network for network in networks)


def _is_listed_name(host: str) -> bool:
    names = (entry for entry in settings.PRIVATE_ADDRESSES if _network(entry) is None)
    return any(fnmatchcase(host.lower().rstrip("."), name.lower().rstrip(".")) for name in names)


def _network(entry: str) -> IPv4Network | IPv6Network | None:
    with suppress(ValueError):
        return ip_network(entry, strict=False)
    return None
