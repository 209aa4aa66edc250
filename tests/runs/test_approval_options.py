"""How far a yes goes, who may give it, and how long a question stays open."""

from datetime import timedelta

import pytest
from django.utils import timezone

from runs.sweep import sweep
from tests.support.api import outcome
from tests.support.forms import submit
from tests.support.remotes import FIX
from tests.twins.anthropic import call, command

DEPLOY = command("echo ran >> calc/log; sh deploy.sh now")
PUSH = command("git -C calc push origin HEAD:preview")
COMMIT = command("cd calc && git add -A && git commit -qm More")


def workflow(content):
    return call("write_file", path="calc/.github/workflows/ci.yml", content=content)


def audited(api, action):
    return [entry["details"] for entry in api.get("/audit")["items"] if entry["action"] == action]


def test_a_yes_for_the_run_covers_the_same_command_and_no_other(api, work, park, data_dir):
    run_id = park(DEPLOY, DEPLOY, command("sh deploy.sh now --force"))

    api.decide("approve", scope="run")
    work(run_id)

    assert [each["summary"] for each in api.pending()] == ["sh deploy.sh now --force"]
    assert (data_dir / f"runs/{run_id}/workspace/calc/log").read_text() == "ran\nran\n"
    assert [each["by"] for each in audited(api, "approval.waived")] == ["Owner's yes for the rest of this run"]


@pytest.mark.parametrize("then", ["new run", "follow-up"])
def test_a_yes_for_the_run_ends_with_that_run(api, work, twin, park, then):
    run_id = park(DEPLOY)
    api.decide("approve", scope="run")
    assert work(run_id)["status"] == "succeeded"
    twin.script("implement", DEPLOY)

    run_id = api.start() if then == "new run" else api.post(f"/runs/{run_id}/messages", text="More")["id"]

    assert outcome(work(run_id)) == ("waiting", "approval")


def test_a_yes_for_the_run_covers_later_edits_of_that_file(api, work, remote, park):
    run_id = park(workflow("on: push\n"), workflow("on: [push]\n"))

    api.decide("approve", scope="run")

    assert remote.file(work(run_id)["branch"], ".github/workflows/ci.yml") == b"on: [push]\n"


def test_a_push_that_is_allowed_for_the_run_asks_again_when_it_holds_a_critical_path(api, work, remote, park):
    sneak = command("python3 -c \"open('calc/CODEOWNERS', 'w').write('* @me')\"")
    run_id = park(COMMIT, PUSH, command("touch calc/more"), COMMIT, PUSH, sneak, COMMIT, PUSH)

    api.decide("approve", scope="run")
    work(run_id)

    assert remote.changed("preview") == ["calc.sh", "more"]
    assert "calc/CODEOWNERS" in api.pending()[0]["details"]["risk"]


def test_the_audit_log_names_the_commit_that_a_yes_pushed(api, work, remote, park):
    run_id = park(COMMIT, PUSH)

    api.decide("approve")
    work(run_id)

    (entry,) = audited(api, "approval.approved")
    assert entry["pushes"] == [f"calc refs/heads/preview {remote.git('rev-parse', 'preview')}"]


def test_a_rule_that_is_added_later_asks_in_spite_of_a_yes_for_the_run(api, work, park):
    run_id = park(DEPLOY, DEPLOY)
    api.decide("approve", scope="run")
    api.post("/rules", effect="ask", kind="command", pattern="deploy.sh", reason="Frozen")

    assert outcome(work(run_id)) == ("waiting", "approval")


@pytest.mark.parametrize("scope", ["run", "rule"])
def test_a_push_to_the_default_branch_is_only_ever_approved_once(api, park, scope):
    park(COMMIT, command("git -C calc push origin HEAD:main"))

    assert "Approve it as it is" in api.decide("approve", scope=scope, expect=422)["detail"]
    assert len(api.pending()) == 1


def test_an_admin_saves_a_yes_as_a_rule_and_the_next_run_does_not_ask(api, browse, join, work, twin, park):
    run_id = park(DEPLOY)
    admin = browse(join("admin"))

    submit(admin, admin.get("/approvals"), "Save as a rule", comment="It only plans")
    work(run_id)
    twin.script("implement", FIX, DEPLOY)

    assert outcome(work(api.start())) == ("succeeded", None)
    (rule,) = api.get("/rules")["items"]
    assert (rule["effect"], rule["pattern"], rule["reason"]) == ("allow", "deploy.sh now", "It only plans.")
    assert rule["repository"] == api.get("/repositories")["items"][0]["id"]


def test_a_member_cannot_save_a_rule_and_the_question_stays_open(api, api_of, browse, join, park):
    park(DEPLOY)
    member = join("member")

    api_of(member).decide("approve", scope="rule", expect=403)

    page = browse(member).get("/approvals").text
    assert ("Allow for this run" in page, "Save as a rule" in page) == (True, False)
    assert (len(api.pending()), api.get("/rules")["count"]) == (1, 0)


def test_a_saved_script_rule_does_not_cover_its_namesake(api, work, park):
    run_id = park(*(command(f"cd calc && sh {place}/deploy.sh") for place in ("staging", "staging", "prod")))

    api.decide("approve", scope="rule")
    work(run_id)

    assert [each["summary"] for each in api.pending()] == ["cd calc && sh prod/deploy.sh"]


def test_a_saved_deletion_asks_nothing_in_the_next_run(api, work, twin, remote, park):
    remote.commit({f"docs/{number}.md": f"{number}" for number in range(12)})
    park(command("rm -r calc/docs"))
    api.decide("approve", scope="rule")
    api.post(f"/runs/{api.get('/runs')['items'][0]['id']}/cancel")
    twin.script("implement", FIX, command("rm -r calc/docs"))

    assert outcome(work(api.start())) == ("succeeded", None)


def test_saving_a_yes_never_replaces_a_stricter_rule(api, park):
    park(DEPLOY)
    calc = api.get("/repositories")["items"][0]["id"]
    api.post("/rules", effect="deny", kind="command", pattern="deploy.sh now", reason="No", repository=calc)

    assert "stricter rule" in api.decide("approve", scope="rule", expect=409)["detail"]


@pytest.mark.parametrize("text", ["$TOOL run", "sh deploy.sh 'two\nlines'"])
def test_what_no_pattern_can_name_is_not_offered_as_a_rule(api, park, text):
    park(command(text))

    assert "No rule can allow this" in api.decide("approve", scope="rule", expect=422)["detail"]


@pytest.mark.parametrize("by", ["rule", "team"])
def test_the_requester_cannot_approve_what_needs_a_second_person(api, api_of, browse, owner, join, work, park, by):
    if by == "rule":
        api.post("/rules", effect="ask", kind="command", pattern="deploy.sh", reason="x", needs_second_person=True)
    else:
        api("PATCH", "/rules/settings", {"needs_second_person": True})
    run_id = park(DEPLOY)
    api("PATCH", "/rules/settings", {"needs_second_person": False})  # Too late for what already waits.

    assert "someone else" in api.decide("approve", expect=403)["detail"]
    assert 'value="approved" class="primary" disabled' in browse(owner).get("/approvals").text
    api_of(join("member")).decide("approve")
    assert work(run_id)["status"] == "succeeded"


def test_the_requester_may_still_reject_and_decide_the_plan(api, work, twin, remote):
    api("PATCH", "/rules/settings", {"needs_second_person": True})
    api.add(remote)
    twin.script("implement", FIX, DEPLOY)
    run_id = api.start(auto_approve_plan=False)

    for verb in ("approve", "reject"):
        work(run_id)
        api.decide(verb)

    assert remote.changed(work(run_id)["branch"]) == ["calc.sh"]


@pytest.mark.team
def test_an_action_expires_after_72_hours_and_can_be_asked_again(api, browse, owner, work, remote, park, clock):
    run_id = park(DEPLOY)
    (first,) = api.pending()
    clock(timezone.now() + timedelta(hours=71))
    sweep()
    assert api.pending() == [first]

    clock(timezone.now() + timedelta(hours=1, minutes=1))
    assert "has expired" in api.decide("approve", expect=409)["detail"]
    sweep()

    assert (outcome(api.run(run_id)), api.pending()) == (("cancelled", "expired"), [])
    assert [each["run"] for each in audited(api, "approval.expired")] == [run_id]
    browser = browse(owner)
    inbox = browser.get("/approvals").text
    assert ("Expired" in inbox, "None" in inbox) == (True, False)
    submit(browser, browser.get(f"/runs/{run_id}"), "Ask again")
    work(run_id)
    assert api.decide("approve")["summary"] == first["summary"]
    assert remote.file(work(run_id)["branch"], "log") == b"ran\n"


def test_a_plan_does_not_expire(api, work, remote, clock):
    api("PATCH", "/rules/settings", {"expiry_hours": 1})
    api.add(remote)
    run_id = work(api.start(auto_approve_plan=False))["id"]

    clock(timezone.now() + timedelta(days=400))
    sweep()

    assert outcome(api.run(run_id)) == ("waiting", "plan")
    assert api.decide("approve")["expires_at"] is None


def test_the_inbox_is_sent_again_only_when_it_has_changed(api, browse, owner, park):
    park(DEPLOY)
    browser = browse(owner)
    poll = {"data": {"shown": browser.get("/approvals").context["shown"]}, "headers": {"HX-Request": "true"}}
    assert browser.get("/approvals", **poll).status_code == 204

    api.decide("reject")

    assert "Nothing needs you" in browser.get("/approvals", **poll).text


def test_only_an_admin_overrides_the_screen_and_that_is_audited(api, api_of, browse, join, work, twin, remote):
    api.add(remote)
    twin.script("screen", "UNSAFE: It asks for keys")
    twin.script("implement", FIX)
    run_id = work(api.start())["id"]
    member, admin = api_of(join("member")), browse(join("admin"))

    member.post(f"/runs/{run_id}/override-screen", expect=403)
    member.post(f"/runs/{run_id}/retry", expect=409)
    submit(admin, admin.get(f"/runs/{run_id}"), "I have read the task: run it anyway")

    assert (outcome(work(run_id)), len(twin.seen("screen"))) == (("succeeded", None), 1)
    assert "It asks for keys" in audited(api, "run.screen_overridden")[0]["flagged"]
    api.post(f"/runs/{run_id}/override-screen", expect=409)
