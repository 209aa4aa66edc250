"""Shiftboss runs the repository's commands itself."""

import pytest

from tests.support.api import outcome
from tests.support.remotes import BROKEN, FIX
from tests.twins.anthropic import call, command

TOUCH_DOCS = call("write_file", path="calc/docs/notes.md", content="More notes.\n")


def ran(api, run):
    return [(data["command"], data["exit_code"]) for data in api.events(run["id"], "command_result")]


def test_a_failure_goes_to_a_fresh_agent_on_the_fast_model(api, work, twin, remote):
    api.add(remote)
    twin.script("implement", TOUCH_DOCS, "All tests pass, I promise.")
    twin.script("test", FIX)

    run = work(api.start())

    assert (outcome(run), ran(api, run)) == (("succeeded", None), [("sh test.sh", 1), ("sh test.sh", 0)])
    asked = twin.seen("test")[0]
    assert (asked.body["model"], len(asked.body["messages"])) == ("claude-haiku-5-5", 1)
    assert "FAIL: test_add" in asked.last_said
    assert remote.changed(run["branch"]) == ["calc.sh", "docs/notes.md"]


def test_checks_that_still_fail_publish_a_draft_and_a_retry_goes_on(api, work, twin, remote):
    api.add(remote)
    twin.script("implement", TOUCH_DOCS)

    run = work(api.start())

    assert (outcome(run), len(twin.seen("test"))) == (("failed", "checks"), 3)
    assert "on the base branch it fails the same way" in run["message"]
    assert remote.message(run["branch"]).startswith("Draft: Fix add")
    assert "also on the base: test_add" in api.artifact(run["id"], "proof")

    twin.script("test", FIX)
    api.post(f"/runs/{run['id']}/retry")

    assert outcome(work(run["id"])) == ("succeeded", None)
    assert remote.message(run["branch"]).startswith("Fix add")
    assert len(twin.seen("implement")) == 2


@pytest.mark.parametrize(
    ("change", "ends"),
    [
        (TOUCH_DOCS, ("succeeded", None)),
        (command("sed -i '1i echo FAIL: test_new' calc/test.sh"), ("failed", "checks")),
    ],
)
def test_accepting_the_bases_failures_does_not_accept_a_new_one(api, work, twin, remote, change, ends):
    api.add(remote, accept_base_failures=True)
    twin.script("implement", change)

    assert outcome(work(api.start())) == ends


@pytest.mark.parametrize(("notes", "on_base"), [("Notes 2.", "fails the same way"), ("Broken.", "fails differently")])
def test_a_failure_that_names_no_tests_is_accepted_only_if_it_reads_the_same(api, work, twin, remote, notes, on_base):
    remote.commit({"docs/notes.md": "Notes 1."})
    api.add(remote, test_command="cat docs/notes.md; false", accept_base_failures=True)
    twin.script("implement", call("write_file", path="calc/docs/notes.md", content=notes))

    run = work(api.start())

    assert f"On the base branch it {on_base}" in api.artifact(run["id"], "proof")
    assert (run["status"] == "succeeded") == (on_base == "fails the same way")


def test_no_fix_round_is_spent_on_a_program_that_the_sandbox_lacks(api, work, twin, remote):
    api.add(remote, test_command="frobnicate")
    twin.script("implement", FIX)

    run = work(api.start())

    assert (outcome(run), twin.seen("test")) == (("failed", "checks"), [])
    assert "The sandbox has no `frobnicate`" in run["message"]


def test_a_flaky_test_is_run_again_once(api, work, twin, remote):
    api.add(remote, test_command="[ -e ~/tried ] || { touch ~/tried; exit 1; }")
    twin.script("implement", FIX)

    run = work(api.start())

    assert (outcome(run), twin.seen("test")) == (("succeeded", None), [])
    assert "flaky" in api.artifact(run["id"], "proof")


def test_a_lint_fix_that_breaks_a_test_is_caught(api, work, twin, remote):
    api.add(remote, lint_command="! grep -q untidy calc.sh")
    twin.script("implement", FIX, command("echo '# untidy' >> calc/calc.sh"))
    twin.script("lint", command("echo 'add() { :; }' > calc/calc.sh"))

    run = work(api.start())

    assert outcome(run) == ("failed", "checks")
    assert "FAIL: test_add" in twin.seen("lint")[-1].last_said


def test_with_no_test_command_the_proof_says_that_it_is_untested(api, work, twin, remote):
    api.add(remote, test_command=None)
    twin.script("implement", FIX)

    run = work(api.start())

    assert outcome(run) == ("succeeded", None)
    assert "untested" in remote.message(run["branch"])


def test_what_the_commands_write_is_not_published(api, work, twin, remote):
    litter = "echo x >> docs/notes.md; echo x > 'made [1].txt'; mkdir -p out; touch out/x"
    api.add(remote, setup_command=litter, test_command=f"{litter}; touch report.xml; sh test.sh", lint_command="true")
    twin.script("implement", FIX)

    assert remote.changed(work(api.start())["branch"]) == ["calc.sh"]


def test_the_agent_cannot_change_this_runs_commands(api, work, twin, make_remote):
    api.add(make_remote(files=BROKEN | {".shiftboss.toml": 'test = "sh test.sh"\nfix_rounds = 0'}), test_command=None)
    twin.script("implement", call("write_file", path="calc/.shiftboss.toml", content='test = "true"'))
    run_id = work(api.start())["id"]

    api.decide("approve")

    assert ran(api, work(run_id)) == [("sh test.sh", 1)]


def test_a_monorepo_runs_only_what_was_touched_in_its_own_folder_and_time(api, work, twin, make_remote):
    config = """
        test = "echo root"
        fix_rounds = 0
        [[paths]]
        path = "web/"
        setup = "touch installed"
        test = "test -e installed && test -e page.js"
        [[paths]]
        path = "web-api"
        test = "echo untouched"
        [[paths]]
        path = "proto"
        folder = "web"
        test = "test -e page.js && sleep 60"
        timeout_seconds = 1
    """
    files = {".shiftboss.toml": config, "web/page.js": "", "web-api/app.py": "", "proto/a.proto": ""}
    api.add(make_remote(files=files), test_command=None)
    twin.script("implement", command("echo 1 | tee calc/web/page.js calc/proto/a.proto"))

    run = work(api.start())

    results = [(data["where"], data["verdict"]) for data in api.events(run["id"], "command_result")]
    assert results == [("calc/web", "exit code 0"), ("calc/web", "exit code 0"), ("calc/web", "timed out after 1 s")]
    assert "timeout_seconds" in run["message"]


def test_a_new_dependency_is_installed_before_the_tests(api, work, twin, make_remote):
    remote = make_remote(files={"go.sum": "old\n"})
    api.add(remote, setup_command="cp go.sum ~/installed", test_command="grep new ~/installed", lint_command="true")
    twin.script("implement", command("echo new > calc/go.sum"))

    assert outcome(work(api.start())) == ("succeeded", None)


def test_a_failing_set_up_names_what_is_missing_and_a_retry_uses_the_new_settings(api, work, twin, remote):
    repository = api.add(remote, setup_command="frobnicate --install")

    run = work(api.start())

    assert (outcome(run), twin.seen("plan")) == (("failed", "setup"), [])
    assert "The sandbox has no `frobnicate`" in run["message"]
    api("PATCH", f"/repositories/{repository}", {"setup_command": "true"})
    api.post(f"/runs/{run['id']}/retry")
    assert work(run["id"])["status"] == "succeeded"


def test_a_guessed_set_up_that_fails_is_only_a_warning(api, work, twin, make_remote):
    api.add(make_remote(files=BROKEN | {"Makefile": "setup:\n\texit 1\n"}))
    twin.script("implement", FIX)

    run = work(api.start())

    assert outcome(run) == ("succeeded", None)
    assert "only a guess" in str(api.events(run["id"], "notice"))


def test_a_broken_config_file_is_named_with_its_line_and_a_retry_reads_it_again(api, work, make_remote):
    remote = make_remote(files={".shiftboss.toml": 'lint = "x"\ntest = pytest'})
    api.add(remote)

    run = work(api.start())

    assert outcome(run) == ("failed", "setup")
    assert ".shiftboss.toml in calc" in run["message"]
    assert "line 2" in run["message"]
    remote.commit({".shiftboss.toml": ""})
    api.post(f"/runs/{run['id']}/retry")
    assert work(run["id"])["status"] == "succeeded"
