from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from agents.sandbox.egress import AllowList
from agents.sandbox.registries import _ask_package_managers
from tests.twins.server import LoopbackServer

# The sandbox's own loopback is exempt from its proxy, so these name the proxy themselves.
PLAIN = """python3 -c '
import http.client
connection = http.client.HTTPConnection("127.0.0.1", 3128)
connection.request("GET", "http://127.0.0.1:{port}/package")
response = connection.getresponse()
print(response.status, response.read()[:20])'"""
TUNNEL = PLAIN.replace("http://127.0.0.1:{port}", "").replace(
    "connection.request", 'connection.set_tunnel("127.0.0.1", {port})\nconnection.request'
)
DIRECT = PLAIN.replace("3128", "{port}")


@pytest.fixture
def registry(tmp_path):
    (tmp_path / "package").write_text("contents")
    with LoopbackServer(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        yield server


@pytest.mark.parametrize("fetch", [PLAIN, TUNNEL])
def test_a_listed_host_is_reached_through_the_proxy(open_sandbox, registry, settings, fetch):
    settings.EGRESS_HOSTS = [registry.url]

    result = open_sandbox().run(fetch.format(port=registry.server_port))

    assert (result.output, result.refused_hosts) == ("200 b'contents'\n", [])


@pytest.mark.parametrize("fetch", [PLAIN, TUNNEL])
def test_any_other_is_refused_and_named(sandbox, registry, fetch):
    result = sandbox.run(fetch.format(port=registry.server_port))

    assert "403" in result.output
    assert result.refused_hosts == [f"127.0.0.1:{registry.server_port}"]


def test_there_is_no_way_around_the_proxy(open_sandbox, registry, settings):
    settings.EGRESS_HOSTS = [registry.url]

    assert "Connection refused" in open_sandbox().run(DIRECT.format(port=registry.server_port)).output


@pytest.mark.parametrize(
    ("host", "port", "allowed"),
    [
        ("mirror.example", 443, True),
        ("mirror.example", 22, False),
        ("mirror.example.other.example", 443, False),
        ("a.crates.example", 443, True),
        ("crates.example", 443, False),
        ("plain.example", 80, True),
    ],
)
def test_an_entry_allows_its_own_host_and_port_only(host, port, allowed):
    assert (
        AllowList(["Mirror.Example", "*.crates.example", "http://plain.example/simple"]).allows(host, port) == allowed
    )


def test_the_hosts_mirror_is_passed_on_without_its_password(monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:canary@mirror.example/simple")

    found = _ask_package_managers.__wrapped__()

    assert found.env["PIP_INDEX_URL"] == "https://mirror.example/simple"
    assert AllowList(found.addresses).allows("mirror.example", 443)
    assert "canary" not in repr(found)
