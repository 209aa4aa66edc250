import socket
from ipaddress import ip_address

import pytest


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    """Name: addresses. No test asks a real resolver, and any other name but localhost is unknown."""
    names, real = {}, socket.getaddrinfo

    def getaddrinfo(host, port, family=0, type=0, proto=0, flags=0):
        host = host.decode() if isinstance(host, bytes) else host
        if host in (None, "localhost"):
            return real(host, port, family, type, proto, flags)
        found = (str(ip_address(each)) for each in names[host]) if host in names else [host]
        return [info for each in found for info in real(each, port, family, type, proto, socket.AI_NUMERICHOST)]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return names
