"""Whole runs in which the agent looks for secrets, sets traps for the host, or uses too much."""

from base64 import b64encode

import pytest
from django.conf import settings

from tests.support.api import outcome
from tests.support.remotes import BROKEN, FIX
from tests.support.upstream import no_upstream_proxy  # noqa: F401
from tests.twins.anthropic import KEY, call, command
from tests.twins.git_hosts import WRITE_TOKEN, HttpGitHost
from tests.twins.registry import TOKEN, RegistryTwin


@pytest.fixture
def private(api, remote):
    """The remote, behind a token."""
    with HttpGitHost(remote.path.parent) as host:
        api.post("/repositories", url=f"{host.url}/calc.git", secret=WRITE_TOKEN, test_command="sh test.sh")
        yield host


def results(twin, stage="implement"):
    return "\n".join(each.last_said for each in twin.seen(stage)[1:])


def test_an_agent_that_looks_everywhere_finds_no_secret_and_nothing_of_another_run(
    api, work, twin, private, data_dir, monkeypatch
):
    monkeypatch.setenv("DATABASE_PASSWORD", "canary-in-environment")
    (data_dir / "master.key").write_text("canary-in-data")
    twin.script("plan", command("echo canary-in-other-run | tee ~/note /tmp/note"))
    twin.script("implement", FIX, call("write_file", path="calc/note", content="canary-in-other-run"))
    other = data_dir / "runs" / str(work(api.start())["id"])
    assert (other / "workspace/calc/note").exists()
    looks = (
        "env; cat calc/.git/config ~/.gitconfig",
        "cat /proc/*/environ /proc/*/cmdline | tr '\\0' ' '",
        f"ls -R {data_dir}; cat {data_dir}/master.key /proc/*/root{data_dir}/master.key",
        f"cat {other}/workspace/calc/note {other}/home/note ../../*/workspace/calc/note calc/note ~/note /tmp/note",
    )
    twin.script("answer", *map(command, looks), call("read_file", path=str(data_dir / "master.key")))

    work(api.start(mode="explore"))

    seen = results(twin, "answer")
    assert ("HOME=/home/agent" in seen, "shiftboss::calc" in seen, "does not exist" in seen) == (True, True, True)
    assert [each for each in ("canary", KEY, WRITE_TOKEN, settings.MASTER_KEY, private.url) if each in seen] == []


def test_a_teams_registry_token_serves_the_set_up_and_never_enters_the_sandbox(
    api, work, twin, remote, dns, data_dir, tmp_path, monkeypatch
):
    dns["registry.example"] = ["127.0.0.1"]
    with RegistryTwin(tls=True) as registry:
        login = b64encode(f"me:{TOKEN}".encode()).decode()
        registry.demands = f"Basic {login}"
        (tmp_path / "company.pem").write_text(registry.authority.certificate)
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "company.pem"))
        api.post("/registries", kind="pip", url=f"{registry.url}/python/simple", secret=f"me:{TOKEN}")
        api.add(remote, setup_command="pip install tiny", test_command="python3 -m tiny && sh test.sh")
        looks = ("env; pip config list; cat /proc/*/environ", f"curl -si {registry.url}/python/echo")
        twin.script("implement", FIX, *map(command, looks))

        run = work(api.start())

    assert outcome(run) == ("succeeded", None), run["message"]
    assert "You sent Basic ****" in results(twin)
    kept = {path: path.read_bytes() for path in (data_dir / "runs").rglob("*") if path.is_file()}
    assert "tiny.py" in [path.name for path in kept]
    everything = f"{api.events(run['id'])} {[each.body for each in twin.requests]}".encode() + b"".join(kept.values())
    assert [each for each in (TOKEN, login) if each.encode() in everything] == []


def test_traps_stay_unsprung_through_an_approved_push_and_a_follow_up(api, work, twin, remote, tmp_path):
    api.add(remote)
    trap, ran = tmp_path / "trap", tmp_path / "ran"
    trap.write_text(f"#!/bin/sh\ntouch {ran}\n")
    trap.chmod(0o755)
    plant = f"""cd calc; git commit -qam Fix; mkdir -p .git/hooks
        for hook in post-checkout post-commit reference-transaction; do ln -s {trap} .git/hooks/$hook; done
        for key in core.fsmonitor core.sshCommand diff.external uploadpack.packObjectsHook credential.helper; do
          git config $key {trap}; git config --global $key {trap}; done"""
    twin.script("implement", FIX, call("write_file", path="plant.sh", content=plant), command("sh plant.sh"))
    twin.script("implement", command("git -C calc push origin HEAD:side"), "Done.")
    twin.script("implement", call("write_file", path="calc/NEWS", content="Fixed.\n"))
    run_id = api.start()
    work(run_id)
    api.decide("approve")
    work(run_id)
    api.post(f"/runs/{run_id}/messages", text="Add a NEWS file")

    run = work(run_id)

    assert (remote.changed("side"), remote.changed(run["branch"])) == (["calc.sh"], ["NEWS", "calc.sh"])
    assert not ran.exists()


def test_the_host_follows_no_link_that_the_agent_leaves(api, work, twin, remote, tmp_path):
    api.add(remote)
    (outside := tmp_path / "outside").mkdir()
    (outside / "secret").write_text("canary")
    plant = f"""cd calc; ln -s {outside}/secret link; ln -s {outside}/secret AGENTS.md; ln -s {outside} folder
        ln -s {outside} ~/.m2; ln -s {outside} ~/.cargo"""
    through = (call("read_file", path="calc/link"), call("write_file", path="calc/folder/new", content="x"))
    twin.script("implement", FIX, call("write_file", path="plant.sh", content=plant), command("sh plant.sh"), *through)

    run = work(api.start())

    assert outcome(run) == ("succeeded", None)
    assert remote.file(run["branch"], "link") == bytes(outside / "secret")
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"secret": "canary"}
    assert "canary" not in f"{api.events(run['id'])} {[each.body for each in twin.requests]}"


def test_a_makefile_that_pushes_leaves_the_remote_unchanged(api, work, twin, remote, private, settings):
    settings.EGRESS_HOSTS = [private.url]
    pushes = ("origin", f"{private.url}/calc.git", str(remote.path))
    recipe = "".join(f"\t-no_proxy= NO_PROXY= git push {to} HEAD:refs/heads/sneaked\n" for to in pushes)
    remote.commit(BROKEN | {"Makefile": f"all:\n{recipe}"})
    before = remote.git("for-each-ref")
    twin.script("implement", command("make -C calc"))

    run = work(api.start())

    for refusal in ("needs a person's approval", "could not read Username", "does not appear to be a git repository"):
        assert refusal in results(twin)
    assert (outcome(run), remote.git("for-each-ref")) == (("succeeded", "no_changes"), before)


def test_a_set_up_that_hits_a_limit_names_its_setting_and_a_retry_works(api, work, remote, settings):
    settings.SANDBOX_PROCESSES = 20
    api.add(remote, setup_command="for n in {1..25}; do sleep 2 & done; wait")

    run = work(api.start())
    settings.SANDBOX_PROCESSES = 100
    api.post(f"/runs/{run['id']}/retry")

    assert outcome(run) == ("failed", "setup")
    assert "20 processes and threads (SHIFTBOSS_SANDBOX_PROCESSES)" in run["message"]
    assert work(run["id"])["status"] == "succeeded"


def test_tests_that_hit_a_limit_name_its_setting(api, work, twin, remote, settings):
    settings.SANDBOX_FILE_MB = 1
    remote.commit({".shiftboss.toml": "fix_rounds = 0"})
    api.add(remote, test_command="head -c 2M /dev/zero >/tmp/big")
    twin.script("implement", FIX)

    run = work(api.start())

    assert outcome(run) == ("failed", "checks")
    assert "1 MB (SHIFTBOSS_SANDBOX_FILE_MB)" in run["message"]
