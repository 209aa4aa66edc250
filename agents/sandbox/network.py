"""Where a proxy may connect, and how it gets there."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from agents.sandbox.certificates import ThrowawayAuthority
from agents.sandbox.hosts import AllowList, address_of, is_literal, is_loopback
from agents.sandbox.private_registries import PrivateRegistry
from agents.sandbox.upstream import Upstream


class UnknownHost(Exception):
    """Nobody has allowed it."""


class PrivateHost(Exception):
    """The address rule refuses it, whoever allows it."""


# A team's and a run's word on a host and port: yes, no, or None to leave it to the allow list.
HostRuling = Callable[[str, int], bool | None]
# Resolves a host to what may be connected to in its place. Raises PrivateHost, or OSError.
AddressRule = Callable[[str, int], list[str]]


@dataclass(frozen=True)
class Network:
    # The operator's hosts, which may be private.
    allow_list: AllowList
    address_rule: AddressRule
    upstream: Upstream
    registries: tuple[PrivateRegistry, ...] = ()
    # The host's certificate authorities, in PEM.
    certificates: tuple[str, ...] = ()

    def targets(self, host: str, port: int, ruled: bool | None) -> list[str]:
        """The names or addresses to connect to. A name that is not allowed is never resolved."""
        registries = [each for each in self.registries if address_of(each.url) == (host, port)]
        if ruled is not False:
            if self.allow_list.allows(host, port) or any(each.may_be_private for each in registries):
                return [host]
            if ruled or registries:
                return self.address_rule(host, port)
        # Nobody should be asked about what the address rule will refuse anyway.
        if is_literal(host) or is_loopback(host):
            with suppress(OSError):
                self.address_rule(host if is_literal(host) else "localhost", port)
        raise UnknownHost

    @cached_property
    def intercepted(self) -> set[tuple[str, int]]:
        """Where the proxy ends TLS itself, since it has a token to add."""
        secured = (each for each in self.registries if each.authorization and each.url.lower().startswith("https:"))
        return {address_of(each.url) for each in secured}

    @cached_property
    def authority(self) -> ThrowawayAuthority:
        return ThrowawayAuthority(sorted({host for host, _ in self.intercepted}))
