"""Real package managers install from the host's mirrors and from a team's private registries."""

import base64
import json
import os
import shutil
import sys
import venv
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.sandbox.masking import Mask
from agents.sandbox.private_registries import PrivateRegistry
from controlplane.errors import Refused
from runs.workspaces.failures import what_is_missing
from tests.twins.registry import PARENT_POM, TOKEN

BEARER = f"Bearer {TOKEN}"
BASIC = "Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode()
PIP = "python3 -m venv ~/env && ~/env/bin/pip install --retries 0 tiny && ~/env/bin/python -m tiny"
NPM = "cd app && echo {} > package.json && npm install --fetch-retries 0 @acme/tiny && node -r @acme/tiny -e ''"


def assert_nowhere_in(sandbox, *secrets):
    seen = sandbox.run(
        "env; cat /proc/*/environ /proc/*/cmdline; find /run /etc/maven /.cargo /tmp -type f -exec cat {} +",
        limit_bytes=2_000_000,
    ).output
    kept = b"".join(path.read_bytes() for path in sandbox.spec.folder.rglob("*") if path.is_file())
    everything = f"{seen} {kept} {sandbox.spec}"
    assert "BEGIN CERTIFICATE" in seen
    assert [secret for secret in (*secrets, "PRIVATE KEY") if secret in everything] == []


@pytest.fixture
def with_token(open_sandbox, tls_registry):
    def start(kind="npm", path="/npm/", authorization=BEARER, may_be_private=True):
        tls_registry.demands = authorization
        return open_sandbox([PrivateRegistry(kind, tls_registry.url + path, authorization, may_be_private)])

    return start


def test_pip_installs_from_a_private_registry_whose_token_is_nowhere_in_the_sandbox(with_token):
    sandbox = with_token("pip", "/python/simple", BASIC)

    assert sandbox.run(PIP).output.endswith("tiny works\n")
    assert_nowhere_in(sandbox, TOKEN, BASIC[6:])


def test_npm_does_too_and_its_lock_file_keeps_the_real_url(with_token, tls_registry):
    sandbox = with_token()

    assert sandbox.run(NPM).output.endswith("tiny works\n")
    locked = json.loads(sandbox.read("app/package-lock.json"))["packages"]["node_modules/@acme/tiny"]
    assert sandbox.run("printenv COREPACK_NPM_REGISTRY").output == f"{tls_registry.url}/npm\n"
    assert locked["resolved"] == f"{tls_registry.url}/npm/@acme/tiny/-/tiny-1.0.0.tgz"
    assert_nowhere_in(sandbox, TOKEN)


@pytest.mark.parametrize("twin", ["registry", "tls_registry"])
def test_a_registry_on_the_hosts_loopback_works_too(open_sandbox, request, twin):
    twin = request.getfixturevalue(twin)
    twin.demands = BASIC
    url = f"{twin.scheme}://127.0.0.1:{twin.server_port}/python/simple/"

    assert open_sandbox([PrivateRegistry("pip", url, BASIC, True)]).run(PIP).output.endswith("tiny works\n")


def test_the_token_goes_only_with_reads_under_the_registrys_url(with_token, tls_registry):
    outside = [
        *("/other", "/npm-other/x", "/npm/../other", "/npm/%2e%2E/other", "/npm/%252e%252e/other", "/npm/..;/other"),
        *("/npm/..%2fother", "/npm/..\\other", "/npm/%c0%ae%c0%ae/other", "/npm/x/.."),
    ]
    requests = [f"'{tls_registry.url}{path}'" for path in ("/npm/read?to=../x", *outside)]
    requests += [f"{flags} {tls_registry.url}/npm/x" for flags in ("-I", "-X PUT -d x", "-d x")]

    with_token().run("\n".join(f"curl -s --path-as-is {each}" for each in requests))

    assert len(tls_registry.seen) == len(requests)
    with_header = [(each.method, each.path) for each in tls_registry.seen if "authorization" in each.headers]
    assert with_header == [("GET", "/npm/read?to=../x"), ("HEAD", "/npm/x")]


def test_a_read_cannot_be_dressed_up_as_a_write_or_sent_to_another_site(with_token, tls_registry):
    headers = "-H 'X-HTTP-Method-Override: PUT' -H 'Host: other.example' -H 'Range: bytes=0-9'"

    with_token().run(f"curl -s -X GET -d package {headers} {tls_registry.url}/npm/x")

    (seen,) = tls_registry.seen
    assert (seen.body, seen.headers["host"], seen.headers["authorization"]) == (b"", tls_registry.address, BEARER)
    assert not {"x-http-method-override", "range"} & {name.lower() for name in seen.headers}


def test_the_token_does_not_follow_a_redirect(with_token, tls_registry, registry, settings):
    settings.EGRESS_HOSTS = [registry.url]
    redirect = f"curl -sL {tls_registry.url}/npm/redirect?to="

    with_token().run(f"{redirect}{registry.url}/npm/x; {redirect}/other")

    arrived = [registry.seen[0], tls_registry.seen[-1]]
    assert [(each.path, each.headers["authorization"]) for each in arrived] == [("/npm/x", None), ("/other", None)]


def test_the_token_of_an_https_registry_is_never_sent_in_the_clear(open_sandbox, registry):
    sandbox = open_sandbox([PrivateRegistry("npm", f"https://{registry.address}/", BEARER, True)])

    sandbox.run(f"curl -s {registry.url}/package")

    assert [each.headers["authorization"] for each in registry.seen] == [None]


def test_an_echo_of_the_token_does_not_come_back(with_token, tls_registry):
    result = with_token().run(f"curl -si --compressed {tls_registry.url}/npm/{{echo,compressed-echo}}")

    assert result.output.count(f"Bearer {'*' * len(TOKEN)}") == 2
    assert TOKEN not in result.output
    assert "session=opened" not in result.output
    assert "compressed a reply" in what_is_missing(result)


@given(cuts=st.lists(st.integers(0, 200), max_size=20))
def test_an_echo_is_masked_however_the_reply_is_cut(cuts):
    reply = f"a {BASIC} b {TOKEN} c".encode()
    edges = [0, *sorted(cuts), 200]

    masked = b"".join(Mask([BASIC]).over_stream(reply[start:end] for start, end in pairwise(edges)))

    assert len(masked) == len(reply)
    assert masked.translate(None, b"*=") == b"a Basic  b  c"


def test_a_token_that_the_registry_refuses_is_named_as_the_cause(with_token, tls_registry):
    sandbox = with_token()
    tls_registry.demands = "Bearer a-newer-token"

    assert "refused the token" in what_is_missing(sandbox.run(f"curl -sf {tls_registry.url}/npm/x"))


def test_a_server_that_the_host_does_not_trust_gets_no_token(with_token, tls_registry, monkeypatch):
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")

    result = with_token().run(f"curl -sfk {tls_registry.url}/npm/x")

    assert tls_registry.seen == []
    assert "does not trust its certificate" in what_is_missing(result)


def test_a_registry_follows_the_address_rule_unless_the_operator_added_it(with_token, tls_registry, settings):
    sandbox, fetch = with_token(may_be_private=False), f"curl -s {tls_registry.url}/npm/echo"
    assert (sandbox.run(fetch).private_hosts, tls_registry.seen) == ([tls_registry.address], [])

    settings.PRIVATE_ADDRESSES = ["127.0.0.1"]

    assert sandbox.run(fetch).output.startswith("You sent Bearer *")


def test_a_registry_with_no_readable_url_is_named(open_sandbox):
    with pytest.raises(Refused, match="URL of a private registry"):
        open_sandbox([PrivateRegistry("pip", "https://a b/simple", BEARER, False)])


def test_the_hosts_pip_mirror_is_passed_on_with_its_authority_but_no_secret(
    open_sandbox, tls_registry, host_home, tmp_path, monkeypatch
):
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    tls_registry.demands = BASIC
    key = "-----BEGIN PRIVATE KEY-----\nY2FuYXJ5\n-----END PRIVATE KEY-----"
    host_home("ca.pem", f"{key}\n{tls_registry.authority.certificate}\n")
    index = f"https://me:{TOKEN}@{tls_registry.address}/python/simple"
    host_home("pip.conf", f"[global]\nindex-url = {index}\ncert = {tmp_path}/home/ca.pem\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "home/pip.conf"))
    sandbox = open_sandbox()

    assert sandbox.run(PIP).output.endswith("tiny works\n")
    assert_nowhere_in(sandbox, TOKEN, BASIC[6:])


@pytest.mark.parametrize("scope", ["", "@acme:"])
def test_the_hosts_npm_mirror_is_passed_on_with_its_cafile(open_sandbox, tls_registry, host_home, monkeypatch, scope):
    mirrors = f"registry={tls_registry.url}/empty/\n{scope}registry={tls_registry.url}/npm/"
    host_home(".npmrc", f"{mirrors}\ncafile={os.environ['REQUESTS_CA_BUNDLE']}\n")
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")

    assert open_sandbox().run(NPM).output.endswith("tiny works\n")


def test_npms_global_settings_are_hidden_though_their_folder_is_mounted(
    open_sandbox, host_home, settings, tmp_path, monkeypatch
):
    host_home("node/npmrc", f"//registry.example/:_authToken={TOKEN}\n")
    host_home("node/beside", "mounted")
    settings.SANDBOX_PATHS = [folder := str(tmp_path / "home/node")]
    monkeypatch.setenv("npm_config_globalconfig", f"{folder}/npmrc")

    assert open_sandbox().run(f"cat {folder}/*").output == "mounted"


def test_cargos_source_replacement_and_mavens_mirror_are_passed_on(open_sandbox, tls_registry, host_home):
    host_home(
        ".cargo/config.toml",
        f'[source.crates-io]\nreplace-with = "company"\n'
        f'[registries.company]\nindex = "sparse+{tls_registry.url}/cargo/"\ntoken = "{TOKEN}"\n',
    )
    host_home(
        ".m2/settings.xml",
        f"""<settings xmlns="urn:settings"><servers><server><password>{TOKEN}</password></server></servers><mirrors>
        <mirror><id>company</id><mirrorOf>*</mirrorOf><url>{tls_registry.url}/maven</url></mirror>
        </mirrors></settings>""",
    )
    sandbox = open_sandbox()
    pom = f"<modelVersion>4.0.0</modelVersion><parent>{PARENT_POM}</parent><artifactId>app</artifactId>"
    sandbox.write("app/pom.xml", f"<project>{pom}</project>".encode())
    sandbox.write("app/Cargo.toml", b'[package]\nname = "app"\n[lib]\npath = "lib.rs"\n[dependencies]\ntiny = "1"\n')
    installs = {
        "cargo": ("cargo fetch", "/cargo/files/tiny/1.0.0/download"),
        "mvn": ("mvn -B validate", "/maven/example/tiny/1.0/tiny-1.0.pom"),
    }

    assert f"sparse+{tls_registry.url}/cargo/" in sandbox.read("/.cargo/config.toml").decode()
    for install, path in (each for program, each in installs.items() if shutil.which(program)):
        result = sandbox.run(f"cd app && {install}")
        assert result.exit_code == 0, result
        assert path in [each.path for each in tls_registry.seen]
    assert_nowhere_in(sandbox, TOKEN)


def test_pips_mirror_is_found_though_shiftboss_was_installed_without_pip(
    open_sandbox, registry, host_home, tmp_path, monkeypatch
):
    venv.create(tmp_path / "as-uv-makes-it", symlinks=True)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "as-uv-makes-it/bin/python"))
    monkeypatch.setenv("PIP_INDEX_URL", f"{registry.url}/python/simple")

    assert "tiny-1.0" in open_sandbox().run('curl -s "$PIP_INDEX_URL/tiny/"').output


@pytest.fixture
def go_on_the_host(host_home, tmp_path, monkeypatch):
    """A `go` that only answers `go env`, as the real one does."""

    def configure(**values):
        host_home("go/bin/go", f"#!/bin/sh\necho '{json.dumps(values)}'\n")
        (tmp_path / "home/go/bin/go").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}/home/go/bin:{os.environ['PATH']}")

    return configure


@pytest.mark.parametrize(
    ("name", "on_the_host", "inside"),
    [
        ("GOPROXY", "https://me:canary@go.example,direct", "https://go.example"),
        ("GOPROXY", "me:canary@go.example|https://other.example", "https://go.example,https://other.example"),
        ("GOPROXY", "direct", "direct"),
        ("GOSUMDB", "off", "off"),
        (
            "GOSUMDB",
            "sums.example+1+key https://me:canary@sums.example/db",
            "sums.example+1+key https://sums.example/db",
        ),
        ("GONOSUMDB", "*.corp.example", "*.corp.example"),
        ("GONOPROXY", "*.corp.example", "*.corp.example"),
    ],
)
def test_gos_settings_are_passed_on(open_sandbox, go_on_the_host, name, on_the_host, inside):
    go_on_the_host(**{name: on_the_host})

    assert open_sandbox().run(f"printenv {name}").output.strip() == inside


def test_a_checksum_database_with_a_key_of_its_own_is_allowed(open_sandbox, go_on_the_host):
    go_on_the_host(GOSUMDB="sums.example+1+a/key")

    assert open_sandbox().spec.network.allow_list.allows("sums.example", 443)
