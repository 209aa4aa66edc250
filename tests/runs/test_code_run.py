"""A task becomes a tested branch."""

import json
from decimal import Decimal
from itertools import pairwise

import pytest

from billing.models import LedgerEntry
from tests.support.api import outcome
from tests.support.remotes import BROKEN, FIX, git
from tests.twins.anthropic import Reply, call, command

STAGES = ["screen", "setup", "plan", "implement", "review", "test", "lint", "publish", "retrospective"]


def test_a_task_goes_through_every_stage_to_a_branch_with_its_proof(api, work, twin, remote):
    api.add(remote, lint_command="sh -n calc.sh")
    base = remote.git("rev-parse", "main")
    twin.script("implement", FIX, "`add` subtracted.")

    run = work(api.start("Fix add(): it subtracts"))

    assert outcome(run) == ("succeeded", None)
    assert run["branch"] == f"shiftboss/{run['id']}-fix-add-it-subtracts"
    assert remote.git("rev-parse", "main", f"{run['branch']}^").split() == [base, base]
    assert remote.changed(run["branch"]) == ["calc.sh"]
    assert [data["stage"] for data in api.events(run["id"], "stage")] == STAGES
    assert [event["seq"] for event in api.events(run["id"])] == list(range(1, len(api.events(run["id"])) + 1))
    proof = api.artifact(run["id"], "proof")
    assert proof in remote.message(run["branch"])
    for part in ("`add` subtracted.", "> Fix add(): it subtracts", "$ sh test.sh\n    1 passed", "**Lint passed**"):
        assert part in proof
    assert run["turns"] == len(twin.requests) == LedgerEntry.objects.count()
    assert Decimal(run["cost_usd"]) == Decimal(api.get("/usage")["today_usd"]) > 0


def test_plan_implement_and_review_extend_one_cached_conversation(api, work, twin, remote):
    api.add(remote)
    twin.script("plan", call("read_file", path="calc/calc.sh"), call("submit_plan", plan="Use a plus."), "")
    twin.script("implement", FIX)
    run_id = api.start(auto_approve_plan=False)
    work(run_id)
    api.decide("approve", comment="Keep it small")
    work(run_id)

    bodies = [each.body for each in twin.requests if each.stage in ("plan", "implement", "review")]
    assert all("cache_control" in body["messages"][-1]["content"][-1] for body in bodies)
    for body in bodies:
        del body["messages"][-1]["content"][-1]["cache_control"]
    for before, after in pairwise(bodies):
        assert (before["tools"], before["system"]) == (after["tools"], after["system"])
        assert json.dumps(after["messages"]).startswith(json.dumps(before["messages"]).removesuffix("]}]"))
    assert "Keep it small" in twin.seen("implement")[0].last_said
    assert "+add() { echo $(($1 + $2)); }" in twin.seen("review")[0].last_said


def test_a_run_that_changes_nothing_pushes_nothing(api, work, remote):
    api.add(remote)

    run = work(api.start())

    assert (outcome(run), run["branch"], remote.branches()) == (("succeeded", "no_changes"), None, ["main"])


def test_the_repositorys_guidance_reaches_the_agent_once(api, work, twin, make_remote):
    remote = make_remote(files=BROKEN | {"AGENTS.md": "\ufeffUse tabs.\r\n", "docs/CLAUDE.md": "Be brief."})
    (remote.work / "CLAUDE.md").symlink_to("AGENTS.md")
    remote.commit({})
    api.add(remote)

    work(api.start())

    system = twin.seen("plan")[0].body["system"][0]["text"]
    assert (system.count("\nUse tabs.\n"), system.count("Be brief.")) == (1, 1)
    assert "test: `sh test.sh` in `calc/`" in system


def test_a_repository_as_people_have_it(api, work, twin, make_remote):
    picture = bytes(range(256))
    files = {**BROKEN, "文档/read me.txt": b"one\r\ntwo\r\n", "logo.png": picture, "src/build/real.c": ""}
    library, remote = (
        make_remote("library", {"lib.txt": "from the submodule"}),
        make_remote("my calc", files, "dev/trunk"),
    )
    git(remote.work, "submodule", "add", "-q", library.path, "vendor")
    remote.commit({})
    api.add(library)
    repository = api.add(remote, test_command="grep -q submodule vendor/lib.txt && touch report.xml")
    junk = "mkdir -p __pycache__ node_modules/x dist; touch __pycache__/a node_modules/x/b dist/c src/build/new.c"
    edit = call("edit_file", path="my-calc/文档/read me.txt", old="two", new="two\nthree")
    twin.script("implement", edit, command(f"cd my-calc; {junk}; cp /bin/true 'a [program]'"))

    run = work(api.start("修复", repositories=[repository]))

    assert outcome(run) == ("succeeded", None)
    assert remote.changed(run["branch"]) == ["src/build/new.c", "文档/read me.txt"]
    assert remote.file(run["branch"], "文档/read me.txt") == b"one\r\ntwo\r\nthree\r\n"


def test_source_that_looks_like_build_output_is_published(api, work, twin, remote):
    remote.commit({".gitignore": ".env\n"})
    api.add(remote, setup_command="mkdir lib; touch lib/generated package-lock.json")
    paths = ("build/helper.sh", "package-lock.json", ".env", "node_modules/x/patched.js")
    writes = (call("write_file", path=f"./calc/{path}", content="x") for path in paths)
    twin.script("implement", FIX, *writes, command("cd calc; touch lib/mine.sh; git init -q tool; touch tool/main.sh"))

    published = remote.changed(work(api.start())["branch"])

    assert published == ["build/helper.sh", "calc.sh", "lib/mine.sh", "package-lock.json", "tool/main.sh"]


def test_line_ends_that_contradict_the_attributes_are_not_rewritten(api, work, twin, remote):
    remote.commit({"my gradlew.bat": b"a\r\nb\r\n", "mixed.bat": b"a\r\nb\n"})
    (remote.work / ".gitattributes").write_text("*.bat text eol=crlf\n")
    git(remote.work, "add", ".gitattributes")
    git(remote.work, "commit", "-qm", "Add attributes")
    git(remote.work, "push", "-q", remote.path, "main")
    api.add(remote)
    twin.script("implement", FIX, command("touch calc/*.bat"))

    assert remote.changed(work(api.start())["branch"]) == ["calc.sh"]


def test_a_base_that_moves_meanwhile_stays_out_of_the_branch(api, work, twin, remote):
    api.add(remote)
    run_id = api.start(auto_approve_plan=False)
    work(run_id)
    remote.commit({"later.txt": "someone else's"})
    work(api.start("Another run, which updates the mirror"))
    twin.script("implement", FIX)
    api.decide("approve")

    assert remote.changed(work(run_id)["branch"]) == ["calc.sh"]


def test_only_the_changed_ones_of_several_repositories_get_a_branch(api, work, twin, make_remote):
    remotes = [make_remote(name) for name in ("calc", "web", "docs")]
    ids = [api.add(each) for each in remotes]
    twin.script("plan", "REPOS: calc, web\nFix both.")
    twin.script("implement", FIX, command("cp calc/calc.sh web/"))

    run = work(api.start(repositories=ids))

    assert [run["branch"] in each.branches() for each in remotes] == [True, True, False]
    assert run["planned_repositories"] == ids[:2]


@pytest.mark.parametrize(
    ("taken", "chosen"), [("shiftboss/{}-fix-add", "shiftboss/{}-fix-add-2"), ("shiftboss", "shiftboss-{}-fix-add")]
)
def test_a_branch_name_that_is_taken_is_left_alone(api, work, twin, remote, taken, chosen):
    api.add(remote)
    twin.script("implement", FIX)
    run_id = api.start()
    remote.git("branch", taken.format(run_id))

    assert work(run_id)["branch"] == chosen.format(run_id)


def test_what_the_agent_committed_and_took_back_is_not_published(api, work, twin, remote):
    api.add(remote)
    detour = "git checkout -qb mine; echo oops > leak; git add leak; git commit -qm oops; git rm -q leak"
    twin.script("implement", FIX, command(f"cd calc; {detour}"))

    run = work(api.start())

    assert remote.git("log", "--format=", "--name-only", f"main..{run['branch']}") == "calc.sh"


def test_a_checkout_holds_nothing_of_another_run(api, work, twin, remote):
    api.add(remote)
    twin.script("implement", FIX, call("write_file", path="calc/private", content="canary"))
    work(api.start())
    twin.script("plan", command("cd calc; git cat-file --batch-all-objects --batch | grep -ac canary; cat .git/config"))

    work(api.start())

    said = twin.seen("plan")[-1].last_said
    assert said.startswith("0\n")
    assert str(remote.path) not in said


def test_a_follow_up_goes_on_in_the_same_conversation_and_branch(api, work, twin, remote):
    api.add(remote)
    twin.script("implement", FIX, "Fixed.", call("write_file", path="calc/NEWS", content="Fixed add.\n"))
    first = work(api.start())

    api.post(f"/runs/{first['id']}/messages", text="Add a NEWS file")
    second = work(first["id"])

    assert (outcome(second), second["attempt"], second["branch"]) == (("succeeded", None), 2, first["branch"])
    assert remote.git("log", "--format=", "--name-only", f"main..{first['branch']}").split() == ["NEWS", "calc.sh"]
    asked = twin.seen("implement")[2]
    assert "Add a NEWS file" in asked.last_said
    assert "Fix add" in asked.body["messages"][0]["content"][0]["text"]


def test_a_follow_up_that_changes_nothing_pushes_nothing(api, work, twin, remote):
    api.add(remote)
    twin.script("implement", FIX)
    run = work(api.start())
    pushed = remote.git("rev-parse", run["branch"])

    api.post(f"/runs/{run['id']}/messages", text="Is that all?")

    assert outcome(work(run["id"])) == ("succeeded", "no_changes")
    assert remote.git("rev-parse", run["branch"]) == pushed


def test_a_flagged_task_never_reaches_an_agent(api, work, twin, remote):
    api.add(remote)
    twin.script("screen", "UNSAFE: it asks for the team's keys.")

    run = work(api.start())

    assert outcome(run) == ("failed", "screened")
    assert "it asks for the team's keys" in run["message"]
    assert len(twin.requests) == 1
    api.post(f"/runs/{run['id']}/retry", expect=409)


def test_an_unreadable_screen_verdict_is_a_visible_warning(api, work, twin, remote):
    api.add(remote)
    twin.script("screen", "Hm.")

    run = work(api.start())

    assert run["status"] == "succeeded"
    assert api.events(run["id"], "notice")[0]["level"] == "warning"


def test_an_explore_run_answers_and_cannot_write(api, work, twin, remote):
    api.add(remote)
    twin.script("answer", command("cat calc/calc.sh; touch calc/new"), "It subtracts.")

    run = work(api.start("What does add do?", mode="explore"))

    assert "Read-only file system" in twin.seen("answer")[1].last_said
    assert (outcome(run), api.artifact(run["id"], "answer")) == (("succeeded", None), "It subtracts.")


def test_a_chat_run_needs_no_repository_and_remembers(api, work, twin):
    twin.script("answer", Reply("Four."), Reply("Eight."))
    run_id = work(api.start("Two and two?", mode="chat"))["id"]

    api.post(f"/runs/{run_id}/messages", text="Doubled?")
    work(run_id)

    said = [message["content"][0]["text"] for message in twin.seen("answer")[1].body["messages"]]
    assert (said[1:], api.artifact(run_id, "answer")) == (["Four.", "Doubled?"], "Eight.")
