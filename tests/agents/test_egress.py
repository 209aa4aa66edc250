import shlex
import socket
import threading

import psutil
import pytest

from agents.sandbox.hosts import AllowList
from agents.sandbox.upstream import Upstream
from agents.tools.commands import RunCommand
from runs.workspaces.failures import what_is_missing
from tests.support.waiting import eventually
from tests.twins.company_proxy import AUTHORIZATION, PASSWORD, CompanyProxy

# The sandbox's own loopback is exempt from its proxy, unless curl is told otherwise.
PLAIN = "curl -sS --noproxy ''"
TUNNEL = f"{PLAIN} --proxytunnel"
both_ways = pytest.mark.parametrize("curl", [PLAIN, TUNNEL])


def raw(request):
    """A command that sends these very bytes to the proxy."""
    return f"exec 3<>/dev/tcp/127.0.0.1/3128; printf %s {shlex.quote(request)} >&3; cat <&3"


@pytest.fixture
def lookups(dns, monkeypatch):
    asked, resolve = [], socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *rest, **options: asked.append(host) or resolve(host, *rest, **options)
    )
    return asked


@both_ways
def test_a_host_that_the_operator_lists_is_reached_though_it_is_private(open_sandbox, registry, settings, curl):
    settings.EGRESS_HOSTS = [registry.url]

    result = open_sandbox().run(f"{curl} http://Registry.Example.:{registry.server_port}/package")

    assert (result.output, result.refused_hosts, result.private_hosts) == ("contents", [], [])


@both_ways
def test_any_other_is_refused_and_named_but_never_resolved(sandbox, registry, lookups, curl):
    port = registry.server_port

    result = RunCommand(command=f"{curl} http://Registry.Example.:{port}/; {curl} https://unknown.example").run(sandbox)

    assert result.refused_hosts == (f"registry.example:{port}", "unknown.example")
    assert f"Not on the network allow list: registry.example:{port}, unknown.example" in result.text
    assert (lookups, registry.seen) == ([], [])
    assert sandbox.run("true").refused_hosts == []


def test_the_advice_names_each_way_to_allow_a_host(sandbox):
    advice = what_is_missing(sandbox.run(f"{PLAIN} https://unknown.example"))

    assert [way for way in ("asks a person", "Rules page", "SHIFTBOSS_EGRESS_HOSTS") if way not in advice] == []


def in_use():
    return threading.active_count(), psutil.Process().num_fds()


def is_back_to(before):
    return all(now <= then for now, then in zip(in_use(), before, strict=True))


def test_a_sandbox_that_cannot_start_leaves_no_proxy_behind(sandbox):
    sandbox.spec.folder.joinpath("etc").write_text("in the way")
    before = in_use()

    with pytest.raises(FileExistsError):
        sandbox.run("true")

    eventually(lambda: is_back_to(before))


@pytest.mark.parametrize("curl", [PLAIN, TUNNEL])
def test_connections_to_a_silent_server_end_with_the_sandbox(open_sandbox, settings, curl):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings.EGRESS_HOSTS = [url := f"http://127.0.0.1:{silent.getsockname()[1]}"]
        sandbox, before = open_sandbox(), in_use()
        sandbox.run(f"{curl} {url} & {curl} {url.replace('http', 'https')} & sleep 0.5")

        sandbox.close()

        eventually(lambda: is_back_to(before))


def test_there_is_no_way_around_the_proxy(open_sandbox, registry, settings):
    settings.EGRESS_HOSTS = [f"127.0.0.1:{registry.server_port}"]

    result = open_sandbox().run(f"cat </dev/tcp/127.0.0.1/{registry.server_port}")

    assert "Connection refused" in result.output


@both_ways
def test_an_approved_host_that_resolves_to_a_private_address_is_refused(sandbox, registry, curl):
    sandbox.host_ruling = lambda host, port: True

    result = sandbox.run(f"{curl} -f {registry.url}/package")

    assert (result.refused_hosts, result.private_hosts, registry.seen) == ([], [registry.address], [])
    assert f"{registry.address}, a loopback, private or link-local address" in what_is_missing(result)
    assert "no approval changes" in RunCommand(command=f"{curl} {registry.url}").run(sandbox).text


@both_ways
def test_the_proxy_connects_to_the_address_that_it_checked(sandbox, registry, settings, lookups, curl):
    settings.PRIVATE_ADDRESSES = ["127.0.0.1"]
    sandbox.host_ruling = lambda host, port: (host, port) == ("registry.example", registry.server_port)

    assert sandbox.run(f"{curl} {registry.url}/package").output == "contents"
    assert lookups == ["registry.example", "127.0.0.1"]


def test_a_teams_no_outranks_the_operators_list(open_sandbox, registry, settings):
    settings.EGRESS_HOSTS = [registry.url]
    sandbox = open_sandbox()
    sandbox.host_ruling = lambda host, port: False

    assert (sandbox.run(f"{PLAIN} {registry.url}").refused_hosts, registry.seen) == ([registry.address], [])


@pytest.mark.parametrize(
    ("host", "named"),
    [("127.0.0.1", "127.0.0.1"), ("0x7f.1", "127.0.0.1"), ("2130706433", "127.0.0.1"), ("LocalHost.", "localhost")],
)
def test_nobody_is_asked_about_a_private_address_unless_it_is_listed(sandbox, registry, settings, host, named):
    connect = raw(f"CONNECT {host}:{registry.server_port} HTTP/1.1\r\n\r\n")

    unlisted = sandbox.run(connect)
    settings.PRIVATE_ADDRESSES = ["127.0.0.0/8", "::1"]
    listed = sandbox.run(connect)

    assert (unlisted.refused_hosts, unlisted.private_hosts) == ([], [f"{named}:{registry.server_port}"])
    assert (listed.refused_hosts, listed.private_hosts) == (unlisted.private_hosts, [])


@pytest.mark.parametrize(
    "host",
    ["<b>.example", "*.example", "a..example", "-x.example", f"{'a' * 64}.example", "a,b.example", "a.example:x"],
)
def test_a_malformed_host_is_never_put_to_a_person(sandbox, host):
    result = sandbox.run(raw(f"CONNECT {host}:443 HTTP/1.1\r\n\r\n"))

    assert (result.output[:12], result.refused_hosts, result.private_hosts) == ("HTTP/1.1 400", [], [])


@both_ways
def test_a_host_header_cannot_name_another_site_of_the_same_front_end(open_sandbox, registry, settings, curl):
    settings.EGRESS_HOSTS = [registry.url]

    open_sandbox().run(f"{curl} -H 'Host: other.example' {registry.url}/package")

    assert [each.headers.get_all("host") for each in registry.seen] == [[registry.address]]


def test_a_second_request_cannot_ride_behind_the_first(open_sandbox, registry, settings):
    settings.EGRESS_HOSTS = [registry.url]
    first = f"POST {registry.url}/package HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi"

    open_sandbox().run(raw(f"{first}GET /second HTTP/1.1\r\nHost: other.example\r\n\r\n"))

    assert [(each.path, each.body) for each in registry.seen] == [("/package", b"hi")]


def test_a_chunked_upload_arrives_whole(open_sandbox, registry, settings):
    settings.EGRESS_HOSTS = [registry.url]

    open_sandbox().run(f"seq 100000 | {PLAIN} -T - {registry.url}/package")

    assert registry.seen[0].body.split() == [b"%d" % number for number in range(1, 100001)]


def test_a_tls_server_name_cannot_name_another_site_either(open_sandbox, tls_registry, settings):
    settings.EGRESS_HOSTS = [tls_registry.url]
    sandbox = open_sandbox()

    fronted = sandbox.run(f"{PLAIN} --connect-to ::{tls_registry.address} https://other.example/package")

    assert (tls_registry.seen, "asked for another server" in what_is_missing(fronted)) == ([], True)
    assert sandbox.run(f"{PLAIN} {tls_registry.url}/package").output == "contents"


def test_a_tunnel_carries_a_protocol_in_which_the_server_speaks_first(open_sandbox, settings):
    def greet():
        with listener.accept()[0] as client:
            client.sendall(b"hello")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        settings.EGRESS_HOSTS = [address := f"127.0.0.1:{listener.getsockname()[1]}"]
        threading.Thread(target=greet, daemon=True).start()

        assert open_sandbox().run(raw(f"CONNECT {address} HTTP/1.1\r\n\r\n")).output.endswith("\nhello")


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
    entries = ["Mirror.Example.", "*.crates.example", "http://plain.example/simple"]

    assert AllowList(entries).allows(host, port) == allowed


@pytest.fixture
def behind_proxy(monkeypatch, request):
    def start(twin):
        proxy = CompanyProxy(twin.server_port).__enter__()
        request.addfinalizer(proxy.__exit__)
        monkeypatch.setenv(f"{twin.scheme.upper()}_PROXY", proxy.url_with_password)
        return proxy

    return start


@pytest.mark.parametrize(("twin", "verb"), [("registry", "GET"), ("tls_registry", "CONNECT")])
def test_the_upstream_proxy_is_used_and_its_password_stays_out(
    open_sandbox, settings, behind_proxy, request, dns, twin, verb
):
    twin = request.getfixturevalue(twin)
    settings.EGRESS_HOSTS, proxy = [twin.url], behind_proxy(twin)
    dns.clear()  # Inside a company, often only the proxy can resolve outside names.
    sandbox = open_sandbox()

    fetched = sandbox.run(f"{PLAIN} {twin.url}/package")
    proxy.wants = "another password"
    refused = sandbox.run(f"{PLAIN} -i {twin.url}/package; env; cat /proc/*/environ")

    assert (fetched.output, proxy.asked[0].split()[0]) == ("contents", verb)
    assert "407" in f"{refused.output.splitlines()[0]} {refused.network_problems}"
    assert "proxy-authorization" not in twin.seen[0].headers
    assert not any(secret in repr((refused, sandbox.spec)) for secret in (AUTHORIZATION[6:-2], PASSWORD[8:]))


def test_the_upstream_proxy_is_given_the_checked_address(open_sandbox, tls_registry, settings, behind_proxy):
    proxy, sandbox = behind_proxy(tls_registry), open_sandbox()
    sandbox.host_ruling = lambda host, port: True
    assert sandbox.run(f"{PLAIN} {tls_registry.url}").private_hosts == [tls_registry.address]

    settings.PRIVATE_ADDRESSES = ["127.0.0.1"]

    assert sandbox.run(f"{PLAIN} {tls_registry.url}/package").output == "contents"
    assert proxy.asked == [f"CONNECT 127.0.0.1:{tls_registry.server_port}"]


@pytest.mark.parametrize(
    ("host", "direct"),
    [
        *(("corp.example", True), ("a.corp.example", True), ("notcorp.example", False), ("a.wild.example", True)),
        *(("10.1.2.3", True), ("192.168.0.1", False), ("localhost", True), ("ported.example", True)),
        ("elsewhere.example", False),
    ],
)
def test_no_proxy_exempts_names_networks_and_ports(host, direct):
    exempt = ".Corp.example, *.wild.example,10.0.0.0/8 ported.example:443,elsewhere.example:8443"

    proxy = Upstream({"HTTPS_PROXY": "proxy.example:8080", "no_proxy": exempt}).proxy_for("https", host, 443)

    assert (proxy is None) == direct


def test_a_proxy_of_another_kind_is_named_without_its_password(open_sandbox, tls_registry, settings, monkeypatch):
    settings.EGRESS_HOSTS = [tls_registry.url]
    monkeypatch.setenv("HTTPS_PROXY", f"socks5://me:canary@127.0.0.1:{tls_registry.server_port}")

    advice = what_is_missing(open_sandbox().run(f"{PLAIN} {tls_registry.url}"))

    assert "HTTPS_PROXY must look like http://" in advice
    assert "canary" not in advice
