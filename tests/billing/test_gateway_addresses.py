"""Where a key may be sent, and how it gets there. Whatever is called here resolves to the test's own servers."""

import os
import select
import socket
import ssl
import subprocess
from base64 import b64encode
from urllib.parse import urlsplit

import aiohttp.connector
import pytest

from billing.models import Hold, LedgerEntry
from controlplane.credentials.models import ModelKey
from tests.support.vault import call_as
from tests.twins.anthropic import KEY, AnthropicTwin
from tests.twins.server import LoopbackServer, ProviderHandler, Raw

PUBLIC = "93.184.216.34"
LOGIN = "Basic " + b64encode(b"corp:canary@").decode()


@pytest.fixture
def admin(join):
    return join("admin")


@pytest.fixture
def add(api_of):
    def add(member, url, **options):
        body = {"provider": "anthropic", "secret": KEY, "base_url": url, "personal": True}
        return api_of(member).post("/credentials", **body, **options)

    return add


@pytest.fixture
def tested(api_of):
    return lambda member, key: api_of(member).post(f"/credentials/{key['id']}/test")


def named(server):
    return server.url.replace("127.0.0.1", "models.example")


@pytest.mark.parametrize("host", ["models.example", "localhost", "127.0.0.1", "0x7f.1", "[::1]", "[::ffff:127.0.0.1]"])
def test_a_private_base_url_is_refused_when_typed(add, admin, dns, host):
    dns["models.example"] = ["10.0.0.5"]

    assert "SHIFTBOSS_PRIVATE_ADDRESSES" in add(admin, f"http://{host}:9", expect=422)["detail"]
    assert not ModelKey.objects.exists()


def test_nobody_is_the_operator_in_a_team_deployment(add, owner, twin, settings):
    settings.ONE_MACHINE = False

    add(owner, twin.url, expect=422)


def test_a_name_that_turns_private_is_refused_even_with_the_operators_connection_open(
    gateway, add, tested, owner, admin, twin, dns, monkeypatch
):
    monkeypatch.setattr(twin.RequestHandlerClass, "protocol_version", "HTTP/1.1")
    dns["models.example"] = [PUBLIC]
    add(owner, named(twin))
    key = add(admin, named(twin))
    dns["models.example"] = ["127.0.0.1"]
    assert call_as(owner).status_code == 200

    refused = call_as(admin)

    assert refused.headers["x-shiftboss-refusal"] == "credential"
    assert "models.example is a loopback" in refused.text
    assert "models.example is a loopback" in tested(admin, key)["detail"]
    assert (len(twin.requests), twin.listings, LedgerEntry.objects.count(), Hold.objects.count()) == (1, [], 1, 0)


@pytest.mark.parametrize("host", ["127.0.0.1", "models.example"])
def test_an_address_works_only_while_it_is_listed(gateway, add, tested, admin, twin, dns, settings, host):
    dns["models.example"], settings.PRIVATE_ADDRESSES = ["127.0.0.1"], [host]
    key = add(admin, f"http://{host}:{twin.server_port}")
    assert (call_as(admin).status_code, tested(admin, key)["ok"]) == (200, True)

    settings.PRIVATE_ADDRESSES = []

    assert (call_as(admin).status_code, tested(admin, key)["ok"]) == (401, False)
    assert (len(twin.requests), len(twin.listings)) == (1, 1)


def test_an_admin_who_rotates_the_operators_key_keeps_its_address(gateway, api_of, admin, twin):
    theirs, twin.key = api_of(admin), "the-new-key"
    theirs.post("/credentials", provider="anthropic", secret=twin.key, base_url=twin.url, expect=422)

    theirs.post(f"/credentials/{ModelKey.objects.get().pk}/rotate", secret=twin.key)

    assert call_as(admin).status_code == 200


class Proxying(ProviderHandler):
    """Whatever it is asked for, it connects to the server behind it."""

    def do_CONNECT(self):
        self.server.asked.append(f"{self.command} {self.path}")
        if self.headers["proxy-authorization"] != self.server.login:
            return self.send_raw(Raw(407, b""))
        with socket.create_connection(self.server.behind.server_address) as far:
            if self.command == "CONNECT":
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                head = f"{self.command} {urlsplit(self.path).path} HTTP/1.1\r\n"
                head += "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
                far.sendall(f"{head}\r\n".encode() + self.rfile.read(int(self.headers["content-length"] or 0)))
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)
        return None

    do_GET = do_POST = do_CONNECT


@pytest.fixture
def proxy(monkeypatch, twin, dns):
    """Ask for it before `gateway`, which reads the environment once."""
    dns["models.example"] = ["127.0.0.1"]
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with LoopbackServer(Proxying) as proxy:
        proxy.asked, proxy.login, proxy.behind = [], LOGIN, twin
        monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("//", "//corp:canary%40@"))
        monkeypatch.setenv("http_proxy", f"corp:canary%40@127.0.0.1:{proxy.server_port}")
        monkeypatch.setenv("NO_PROXY", "10.0.0.0/8, *.direct.example")
        yield proxy


@pytest.fixture
def secure(proxy, tmp_path):
    """A twin behind the proxy, with a certificate for models.example."""
    request = "req -x509 -newkey ed25519 -nodes -keyout key -out cert -days 1 -addext subjectAltName=DNS:models.example"
    subprocess.run(["openssl", *request.split(), "-subj", f"/CN={tmp_path.name}"], cwd=tmp_path, check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    # aiohttp has read SSL_CERT_FILE by the time that a test could set it.
    aiohttp.connector._SSL_CONTEXT_VERIFIED.load_verify_locations(tmp_path / "cert")
    proxy.behind = twin = AnthropicTwin()
    twin.socket, twin.url = context.wrap_socket(twin.socket, server_side=True), twin.url.replace("http", "https")
    with twin:
        yield twin


def test_the_operators_key_goes_through_the_proxy_by_name(secure, proxy, gateway, add, tested, owner, dns):
    dns.clear()
    key = add(owner, named(secure))

    assert (call_as(owner).status_code, tested(owner, key)["ok"]) == (200, True)
    assert proxy.asked == [f"CONNECT models.example:{secure.server_port}"] * 2
    assert "proxy-authorization" not in str(secure.requests[0].headers).lower()


def test_anothers_key_goes_through_it_to_the_checked_address(secure, proxy, gateway, add, admin, dns, settings):
    settings.PRIVATE_ADDRESSES = ["127.0.0.1"]
    add(admin, named(secure))
    assert call_as(admin).status_code == 200
    assert f"models.example:{secure.server_port}" in secure.requests[0].headers.values()

    settings.PRIVATE_ADDRESSES = []
    assert "is a loopback" in call_as(admin).text
    dns.clear()
    assert "cannot resolve models.example to check it" in call_as(admin).text
    settings.PRIVATE_ADDRESSES = ["Models.Example"]
    assert call_as(admin).status_code == 200

    assert proxy.asked == [f"CONNECT {host}:{secure.server_port}" for host in ("127.0.0.1", "models.example")]
    assert LedgerEntry.objects.count() == 2


def test_a_proxy_that_refuses_costs_nothing_and_its_password_is_not_shown(secure, proxy, gateway, add, owner):
    proxy.login = "another"
    add(owner, named(secure))

    said = call_as(owner).text

    assert ("proxy refuses the connection (407" in said, "canary" in said) == (True, False)
    assert (LedgerEntry.objects.count(), Hold.objects.count()) == (0, 0)


@pytest.mark.parametrize(("host", "asked"), [("models.example", 1), ("a.direct.example", 0), ("127.0.0.1", 0)])
def test_loopback_and_no_proxy_go_direct(proxy, gateway, add, owner, twin, dns, host, asked):
    dns["a.direct.example"] = ["127.0.0.1"]
    add(owner, f"http://{host}:{twin.server_port}")

    assert (call_as(owner).status_code, len(proxy.asked)) == (200, asked)


def test_a_proxy_of_another_kind_is_named(proxy, add, tested, owner, twin, monkeypatch):
    monkeypatch.setenv("http_proxy", proxy.url.replace("http", "socks5"))

    assert "HTTP_PROXY is not an http://" in tested(owner, add(owner, named(twin)))["detail"]
