"""The address rule, where a repository is typed and wherever the host's git connects."""

import pytest

from controlplane.teams.actions import add_member
from runs.models import Repository
from tests.support.api import outcome
from tests.support.remotes import FIX, git
from tests.support.upstream import no_upstream_proxy  # noqa: F401
from tests.twins.anthropic import command
from tests.twins.company_proxy import CompanyProxy
from tests.twins.git_hosts import WRITE_TOKEN, HttpGitHost, git_daemon, ssh_git_host

PRIVATE = "is a loopback, private or link-local address"


@pytest.fixture
def admin(api_of, join):
    return api_of(join("admin"))


@pytest.fixture
def other_host(remote):
    with HttpGitHost(remote.path.parent) as host:
        host.is_public = True
        yield host


@pytest.fixture(params=["http", "ssh", "git"])
def served(request, remote):
    """The remote under the name git.example, which only the stubbed resolver can know."""
    with (
        HttpGitHost(remote.path.parent) as host,
        ssh_git_host() as (ssh, key),
        git_daemon(remote.path.parent) as daemon,
    ):
        url, secret = {
            "http": (f"{host.url}/calc.git", WRITE_TOKEN),
            "ssh": (f"{ssh}{remote.path}", key),
            "git": (f"{daemon}/calc.git", ""),
        }[request.param]
        yield {"url": url.replace("127.0.0.1", "git.example"), "secret": secret, "test_command": "sh test.sh"}


def add_submodule(remote, library, url, path="vendor"):
    git(remote.work, "submodule", "add", "-q", library.path, path)
    git(remote.work, "config", "-f", ".gitmodules", f"submodule.{path}.url", url)
    remote.commit({})


def warnings_of(api, run):
    return " ".join(each["text"] for each in api.events(run["id"], "notice") if each["level"] == "warning")


@pytest.mark.parametrize(
    "url",
    [
        *("http://127.0.0.1:8000/a/b", "https://LocalHost./a/b", "git@git.example:a/b", "ssh://git@[::1]/a/b"),
        *("git://0x7f.1/a/b", "git.example/a/b"),
    ],
)
def test_a_private_address_is_refused_unless_the_operator_types_or_lists_it(api, admin, dns, settings, url):
    dns["git.example"] = ["127.0.0.1"]
    assert PRIVATE in admin.post("/repositories", url=url, expect=422)["detail"]

    api("DELETE", f"/repositories/{api.post('/repositories', url=url)['id']}")
    admin.post("/repositories", url=url, expect=422)
    settings.PRIVATE_ADDRESSES = ["127.0.0.0/8", "::1"]
    admin.post("/repositories", url=url)

    assert list(Repository.objects.order_by("id").values_list("typed_by_operator", flat=True)) == [True, False]


def test_only_the_operator_adds_a_path(api, api_of, owner, remote, settings):
    second_owner = api_of(add_member(owner.team, "second@example.com", "owner"))
    assert "Only the operator" in second_owner.post("/repositories", url=str(remote.path), expect=403)["detail"]

    settings.ONE_MACHINE = False

    api.post("/repositories", url=str(remote.path), expect=403)


def test_the_operators_word_does_not_pass_to_a_url_that_someone_else_typed(api, admin, dns):
    api.post("/repositories", url="https://git.example/a/b")
    admin.post("/repositories", url="https://git.example/a/b", test_command="true")
    assert Repository.objects.get().typed_by_operator

    admin.post("/repositories", url="http://git.example/a/b")

    assert not Repository.objects.get().typed_by_operator


def test_a_name_is_checked_at_each_connection_and_git_goes_to_the_checked_address(
    api, admin, work, twin, remote, served, dns, settings
):
    admin.post("/repositories", **served)
    dns["git.example"] = ["127.0.0.1"]
    twin.script("implement", FIX)

    refused = work(api.start())
    settings.PRIVATE_ADDRESSES = ["127.0.0.1"]
    listed = work(api.start())

    assert outcome(refused) == ("failed", "setup")
    assert f"{PRIVATE}. The operator can allow it in SHIFTBOSS_PRIVATE_ADDRESSES." in refused["message"]
    assert remote.changed(listed["branch"]) == ["calc.sh"]


def test_a_push_is_checked_too(api, admin, work, twin, remote, host, settings):
    settings.PRIVATE_ADDRESSES = ["127.0.0.1"]
    admin.post("/repositories", url=f"{host.url}/calc.git", secret=WRITE_TOKEN)
    twin.script("implement", FIX)
    run_id = api.start(auto_approve_plan=False)
    work(run_id)
    settings.PRIVATE_ADDRESSES = []
    api.decide("approve")

    assert PRIVATE in work(run_id)["message"]
    assert remote.branches() == ["main"]


def test_a_redirect_is_followed_only_to_an_allowed_address_and_without_the_token(api, work, host, other_host, settings):
    host.moved_to = other_host.url
    api.post("/repositories", url=f"{host.url}/calc.git", secret=WRITE_TOKEN)
    assert (PRIVATE in work(api.start())["message"], other_host.tokens) == (True, [])

    settings.PRIVATE_ADDRESSES = ["127.0.0.1"]

    assert (work(api.start())["status"], set(other_host.tokens)) == ("succeeded", {""})


def test_git_goes_through_the_upstream_proxy_over_tls(api, work, twin, remote, host, tmp_path, monkeypatch):
    (tmp_path / "company.pem").write_text(host.serve_tls("git.example"))
    monkeypatch.setenv("GIT_SSL_CAINFO", str(tmp_path / "company.pem"))
    api.post("/repositories", url="https://git.example/calc.git", secret=WRITE_TOKEN)
    twin.script("implement", FIX)

    with CompanyProxy(host.server_port) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url_with_password)
        run = work(api.start())

    assert (remote.changed(run["branch"]), set(proxy.asked)) == (["calc.sh"], {"CONNECT git.example:443"})


def test_submodules_on_the_operators_host_are_fetched_and_those_elsewhere_follow_the_rule(
    api, work, twin, remote, make_remote, host, other_host
):
    library, inner = make_remote("library", {"lib.txt": "outer\n"}), make_remote("inner", {"lib.txt": "inner\n"})
    add_submodule(library, inner, f"{other_host.url}/inner.git", "elsewhere")
    add_submodule(library, inner, "../inner.git", "nested one")
    add_submodule(remote, library, "../library.git")
    api.post("/repositories", url=f"{host.url}/calc.git", secret=WRITE_TOKEN)
    twin.script("plan", command("cat calc/vendor/lib.txt calc/vendor/*/lib.txt"))

    run = work(api.start())

    assert twin.seen("plan")[1].last_said == "outer\ninner\n[Exit code 0]"
    assert f"elsewhere: 127.0.0.1:{other_host.server_port} {PRIVATE}" in warnings_of(api, run)
    assert other_host.tokens == []


def test_a_submodule_follows_the_rule_on_every_transport(api, work, make_remote, remote, served, dns):
    dns["git.example"] = ["127.0.0.1"]
    parent = make_remote("parent")
    add_submodule(parent, remote, served["url"])
    api.add(parent)

    assert PRIVATE in warnings_of(api, work(api.start()))


@pytest.mark.parametrize("url", ["{path}", "file://{path}", "../library.git"])
def test_a_submodule_reads_a_path_only_if_the_operator_added_it(api, work, twin, remote, make_remote, url):
    library = make_remote("library", {"lib.txt": "canary"})
    add_submodule(remote, library, url.format(path=library.path))
    repository = api.add(remote)
    look = command("cat calc/vendor/lib.txt; find calc/.git -type f -links +1")
    twin.script("plan", look, "Change nothing.", look)

    refused = work(api.start())
    api.add(library)
    work(api.start(repositories=[repository]))

    assert "only if the operator has added it" in warnings_of(api, refused)
    assert "canary" not in twin.seen("plan")[1].last_said
    assert twin.seen("plan")[3].last_said == "canary\n[Exit code 0]"


@pytest.mark.parametrize("url", ["ext::touch {ran}", "--upload-pack=touch {ran}", "ssh://-oProxyCommand=touch {ran}/x"])
def test_a_submodule_url_is_never_a_command_or_an_option(api, work, remote, make_remote, tmp_path, url):
    library = make_remote("library")
    git(remote.work, "submodule", "add", "-q", library.path, "vendor")
    remote.commit({".gitmodules": f'[submodule "vendor"]\npath = vendor\nurl = {url.format(ran=tmp_path / "ran")}\n'})
    api.add(remote)

    assert "could not be fetched" in warnings_of(api, work(api.start()))
    assert not (tmp_path / "ran").exists()


def test_a_default_branch_that_looks_like_an_option_is_refused(api, work, remote):
    remote.git("update-ref", "refs/heads/--force", "main")
    remote.git("symbolic-ref", "HEAD", "refs/heads/--force")
    api.add(remote)

    run = work(api.start())

    assert (outcome(run), "looks like an option" in run["message"]) == (("failed", "setup"), True)
