"""Shiftboss with an https public URL, as a reverse proxy on loopback would reach it."""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from controlplane.teams import throttle
from tests.support.server import Server

PUBLIC = "https://boss.example"
PROXY = "127.0.0.2"


def manage(folder, *arguments, **env):
    env = os.environ | {"DJANGO_SETTINGS_MODULE": "controlplane.settings", "SHIFTBOSS_DATA_DIR": str(folder)} | env
    command = [sys.executable, Path(__file__).parents[2] / "manage.py", *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True)


def send(server, method, path, source=PROXY, **headers):
    headers = {"Host": "boss.example"} | {name.replace("_", "-"): value for name, value in headers.items()}
    with httpx2.Client(transport=httpx2.HTTPTransport(local_address=source)) as client:
        return client.request(method, server.url + path, headers=headers)


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    env = {"SHIFTBOSS_PUBLIC_URL": " HTTPS://Boss.example:443/ ", "SHIFTBOSS_TRUSTED_PROXIES": f"{PROXY}, 10.1.0.0/16"}
    env["SHIFTBOSS_ALLOWED_HOSTS"] = "a.example, b.example"
    with Server(tmp_path_factory.mktemp("proxied"), "--demo", **env) as server:
        yield server


@pytest.mark.team
@pytest.mark.parametrize(("public_url", "is_clean"), [(PUBLIC, True), ("http://boss.example", False)])
def test_djangos_deployment_check_is_clean_with_https(tmp_path, public_url, is_clean):
    env = {"SHIFTBOSS_PUBLIC_URL": public_url, "SHIFTBOSS_ONE_MACHINE": "false"}

    done = manage(tmp_path, "check", "--deploy", "--fail-level", "WARNING", **env)

    assert (done.returncode == 0, "no issues (0 silenced)" in done.stdout) == (is_clean, is_clean), done.stderr


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [("SHIFTBOSS_PUBLIC_URL", "boss.example", "a scheme and a host"), ("SHIFTBOSS_TRUSTED_PROXIES", "*", "'*'")],
)
def test_a_setting_that_cannot_work_is_named(tmp_path, name, value, cause):
    done = manage(tmp_path, "link", **{name: value})

    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (1, True, False)


def test_only_what_the_proxy_calls_plain_is_redirected(proxied):
    for source in (PROXY, "127.0.0.1"):
        for said in ({}, {"X_Forwarded_Proto": "https"}):
            served = send(proxied, "GET", "/sign-in", source, **said)
            assert (served.status_code, "max-age" in served.headers["Strict-Transport-Security"]) == (200, True)

    plain = send(proxied, "GET", "/sign-in", X_Forwarded_Proto="http")
    assert (plain.status_code, plain.headers["Location"]) == (301, f"{PUBLIC}/sign-in")
    assert send(proxied, "GET", "/healthz", X_Forwarded_Proto="http").status_code == 200
    for response in (plain, proxied.http.post("/sign-in", content=b"x" * 1_000_001)):
        assert "default-src 'self'" in response.headers["Content-Security-Policy"]


def test_the_command_line_works_on_loopback_and_its_entries_say_so(proxied, remote):
    done = proxied.cli("run", "--repo", str(remote.path), "--budget", "0.000001", "--json", "Fix add")
    assert json.loads(done.stdout)["reason"] == "run_budget", done.stderr

    assert proxied.cli("member", "new@example.com", "--team", "Demo").stdout.startswith(f"{PUBLIC}/sign-in/")
    proxied.cli("token", "--email", "new@example.com")
    entries = proxied.api.get("/audit?person=new@example.com")["items"]
    assert [(each["action"], each["actor"], each["via"]) for each in entries] == [
        (action, None, "command_line") for action in ("token.created", "account.link_created", "member.added")
    ]


def test_a_browser_signs_in_posts_and_watches_through_the_proxy(proxied):
    signed_in = send(proxied, "GET", urlsplit(proxied.cli("link").stdout.strip()).path)
    (cookie,) = [each for each in signed_in.headers.get_list("Set-Cookie") if each.startswith("shiftboss_session")]
    assert "Secure" in cookie
    session, token = cookie.partition(";")[0], "t" * 32
    address = f"ws://127.0.0.1:{proxied.port}/ws/runs/{proxied.api.start(mode='chat')}"

    with connect(address, proxy=None, origin=PUBLIC, additional_headers={"Cookie": session}) as socket:
        assert json.loads(socket.recv(60))["seq"] == 1
    with pytest.raises(InvalidStatus, match="403"):
        connect(address, proxy=None, origin="http://boss.example", additional_headers={"Cookie": session})
    for origin, status in [("http://boss.example", 403), (PUBLIC, 302)]:
        form = {"Cookie": f"{session}; shiftboss_csrf={token}", "X_CSRFToken": token, "Origin": origin}
        assert send(proxied, "POST", "/sign-out", **form).status_code == status


def test_a_forwarded_address_counts_only_from_a_configured_proxy(proxied):
    def guess(source, forwarded):
        return send(proxied, "GET", "/sign-in/wrong", source, X_Forwarded_For=forwarded).status_code

    for number in range(throttle.PER_ADDRESS):
        assert guess(PROXY, f"203.0.113.{number}, 192.0.2.1, 10.1.0.9") == 403
        assert guess("127.0.0.1", f"203.0.113.{number}") == 403

    assert [guess(PROXY, "192.0.2.1"), guess("127.0.0.1", "192.0.2.2"), guess(PROXY, "192.0.2.2")] == [429, 429, 403]


def test_a_refused_request_does_not_put_its_link_in_the_log(proxied):
    path = urlsplit(proxied.api.post("/invitations", email="guest@example.com")["link"]).path

    assert send(proxied, "POST", path).status_code == 403

    assert "/join/[redacted]" in proxied.log.read_text()
    assert path not in proxied.log.read_text()


def test_allowed_hosts_can_be_listed_with_spaces(proxied):
    assert [send(proxied, "GET", "/healthz", Host=f"{name}.example").status_code for name in "abc"] == [200, 200, 400]
