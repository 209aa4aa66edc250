"""A team's and a repository's own rules."""

import pytest

from runs.rules.actions import MAX_RULES
from tests.support.api import outcome
from tests.support.remotes import FIX
from tests.twins.anthropic import call, command

PUSH = command("git -C calc push origin HEAD:side")


def add(api, rule, **options):
    effect, kind, pattern = rule.split(" ", 2)
    return api.post("/rules", **{"effect": effect, "kind": kind, "pattern": pattern, "reason": "We say so"} | options)


def tier(api, text, kind="command", **options):
    return api.post("/rules/try", text=text, kind=kind, **options)["tier"]


@pytest.mark.parametrize(
    ("rule", "kind", "text", "wanted"),
    [
        ("ask command make migrate", "command", "cd db && env A=1 make -j2 migrate", "high"),
        ("ask command make migrate", "command", "make test", "medium"),
        ("deny command curl", "command", "echo $(/usr/bin/curl example.com)", "denied"),
        ("deny command make migrate", "command", "make $TARGET", "high"),
        ("allow command deploy.sh now", "command", "sh deploy.sh now", "medium"),
        ("allow command deploy.sh now", "command", "sh deploy.sh now --force", "high"),
        ("allow command deploy.sh now *", "command", "sh deploy.sh now --force", "medium"),
        ("allow command deploy.sh now", "command", "sh deploy.sh now && git push", "high"),
        ("allow command git push *", "command", "git push", "medium"),
        ("deny command git push *", "command", "git push --force", "denied"),
        ("deny command python manage.py flush", "command", "python3.12 manage.py flush", "denied"),
        ("allow command sh staging/deploy.sh", "command", "cd staging && ./deploy.sh", "medium"),
        ("allow command sh staging/deploy.sh", "command", "sh prod/deploy.sh", "high"),
        ("deny command ./scripts/*.sh", "command", "bash scripts/seed.sh", "denied"),
        ("deny command ./scripts/*.sh", "command", "./test.sh", "medium"),
        ("deny command /usr/bin/make", "command", "make", "denied"),
        ("ask command make", "command", "$ make", "high"),
        ("deny path app/[id]/page.tsx", "path", "app/[id]/page.tsx", "denied"),
        ("deny path /workspace/repository/docs", "path", "docs/notes.md", "denied"),
        ("deny path */*.md", "path", "README.md", "medium"),
        ("allow host *", "host", "127.0.0.1", "denied"),
        ("allow tool *", "command", "sudo id", "denied"),
        ("deny command make migrate", "command", "make -j 4 ENV=prod test migrate", "denied"),
        ("allow tool run_command", "command", "$TOOL run", "high"),
        ("ask path *.sql", "path", "db/0001.sql", "high"),
        ("ask path *.sql", "command", "sed -i s/a/b/ db/0001.sql", "high"),
        ("ask path *.sql", "command", "cat db/0001.sql", "low"),
        ("deny path db/", "path", "DB/deep/file", "denied"),
        ("allow path .github/workflows/docs.yml", "path", ".github/workflows/docs.yml", "medium"),
        ("allow path .github/workflows/docs.yml", "path", ".github/workflows/ci.yml", "high"),
        ("allow host *.example.com", "host", "https://API.example.com/v1", "medium"),
        ("allow host *.example.com", "host", "api.example.com:22", "high"),
        ("allow host *.example.com", "host", "api.example.com.other.example", "high"),
        ("deny host example.com", "host", "example.com:8443", "denied"),
        ("ask tool run_command", "command", "ls", "high"),
    ],
)
def test_a_rule_decides_what_it_covers_and_nothing_else(api, rule, kind, text, wanted):
    add(api, rule)

    assert tier(api, text, kind) == wanted


def test_the_strictest_rule_wins_in_any_order(api):
    for rule in ("deny command make clean", "allow command make *", "ask command make"):
        add(api, rule)

    assert (tier(api, "make clean"), tier(api, "make all")) == ("denied", "high")


@pytest.mark.parametrize(
    ("kind", "typed", "clean"),
    [
        ("command", "  `$ make   migrate`\r\n", "make migrate"),
        (" Path", ".\\db\\migrations\\", "/db/migrations"),
        ("HOST", "https://Bücher.Example.:443/", "xn--bcher-kva.example"),
        ("tool", "Run Command", "run_command"),
    ],
)
def test_a_pattern_is_read_as_people_type_it(api, kind, typed, clean):
    assert api.post("/rules", effect="Deny ", kind=kind, pattern=typed, reason="x")["pattern"] == clean


@pytest.mark.parametrize(
    ("rule", "options", "cause"),
    [
        ("ask command a | b", {}, "about one program"),
        ("ask command echo 'a", {}, "quote that is not closed"),
        ("ask command " + "a" * 301, {}, "at most 300 characters"),
        ("ask command " + "a*" * 9, {}, "at most 8 wildcards"),
        ("ask path ../x", {}, "inside the repository"),
        ("ask host two words", {}, "A host is a name"),
        ("allow host git.example/acme/api", {}, "a whole host"),
        ("deny host 10.0.0.0/8", {}, "a whole host"),
        ("ask path *.sql, *.csv", {}, "about one path"),
        ("allow command ENV=staging make deploy", {}, "cannot tell variables apart"),
        ("allow command sudo *", {}, "No rule can allow this"),
        ("allow command *", {}, "names its program in full"),
        ("ask tool hammer", {}, "The tools are"),
        ("ask command make", {"reason": " "}, "Give a reason"),
        ("allow command make", {"needs_second_person": True}, "Only a rule that asks"),
        ("ask command make db", {"matches": ["make test"]}, "does not match `make test`"),
        ("ask command make", {"ignores": ["true; make test"]}, "matches `true; make test`"),
        ("ask command make", {"repository": 999}, "999"),
    ],
)
def test_a_rule_that_cannot_work_is_refused_with_the_cause(api, rule, options, cause):
    assert cause in add(api, rule, expect=422, **options)["detail"]
    assert api.get("/rules")["count"] == 0


def test_a_rule_replaces_one_about_the_same_thing_and_each_change_is_audited(api):
    add(api, "ask command make")
    api("DELETE", f"/rules/{add(api, 'deny command make')['id']}")

    changes = [(each["action"], each["details"]["effect"]) for each in api.get("/audit?kind=rule")["items"]]

    assert changes[::-1] == [
        ("rule.added", "ask"),
        ("rule.removed", "ask"),
        ("rule.added", "deny"),
        ("rule.removed", "deny"),
    ]
    assert tier(api, "make") == "medium"


@pytest.mark.parametrize("looser", ["allow path .env", "ask path .env"])
def test_a_rule_never_replaces_a_stricter_one(api, looser):
    kept = add(api, "ask path .env", needs_second_person=True)

    assert "remove that one first" in add(api, looser, expect=409)["detail"]
    assert [rule["id"] for rule in api.get("/rules")["items"]] == [kept["id"]]


def test_a_team_has_a_limited_number_of_rules(api):
    for number in range(MAX_RULES):
        add(api, f"ask command tool{number}")

    assert "at most 500 rules" in add(api, "ask command more", expect=409)["detail"]


def test_a_rule_for_one_repository_leaves_the_others_alone(api, make_remote):
    calc, web = (api.add(make_remote(name)) for name in ("calc", "web"))
    add(api, "deny command make", repository=calc)

    assert [tier(api, "make", repository=each) for each in (calc, web)] == ["denied", "medium"]


def test_the_page_adds_a_rule_and_its_box_names_it(browse, owner):
    browser = browse(owner)
    rule = {
        "effect": "deny",
        "kind": "command",
        "pattern": "make",
        "reason": "<b>No</b>",
        "examples": "make a\r\nmake b",
    }

    listed = browser.post("/rules", rule, follow=True).text
    tried = browser.post("/rules/try", {"kind": "command", "text": "sh -c make"}).text
    refused = browser.post("/rules", rule | {"pattern": "a | b"}).text

    assert "&lt;b&gt;No&lt;/b&gt;. Added by Owner" in listed
    assert all(shown in tried for shown in ("Denied", "&lt;b&gt;No", "deny command make (team)"))
    assert all(shown in refused for shown in ("about one program", 'value="a | b"'))


def test_a_denied_path_is_refused_to_the_file_tools_and_to_commands(api, work, twin, remote):
    api.add(remote)
    add(api, "deny path docs/")
    twin.script(
        "implement", FIX, call("write_file", path="calc/x/../docs/new", content="x"), command("cd calc/docs; touch a")
    )

    run = work(api.start())

    assert [each.last_said for each in twin.seen("implement")[2:]] == [
        "Refused: It changes calc/docs/new. We say so.",
        "Refused: It changes calc/docs/a. We say so.",
    ]
    assert remote.changed(run["branch"]) == ["calc.sh"]


def test_a_deny_rule_that_is_added_while_an_action_waits_beats_the_yes(api, work, twin, remote, park):
    run_id = park(command("rm -r calc/docs"))
    api.decide("approve")
    add(api, "deny command rm")

    assert remote.changed(work(run_id)["branch"]) == ["calc.sh"]
    assert twin.seen("implement")[-1].last_said == "Refused: We say so."


def test_an_allowed_push_really_happens_but_not_to_the_default_branch(api, remote, park):
    add(api, "allow command git push *")
    base = remote.git("rev-parse", "main")

    park(
        command("cd calc && git commit -qam Fix && git push origin HEAD:side"),
        command("cd calc && git push origin HEAD:main"),
    )

    assert (remote.changed("side"), remote.git("rev-parse", "main")) == (["calc.sh"], base)
    assert api.pending()[0]["needs_admin"]


def test_a_repository_can_tighten_the_teams_rules_and_cannot_loosen_them(api, remote, park):
    add(api, "allow command deploy.sh now")
    policy = """rules = [
        {effect = "ask", command = "deploy.sh", reason = "It is production."},
        {effect = "allow", command = "git push *"},
    ]"""
    remote.commit({".shiftboss.toml": policy})

    run_id = park(command("sh deploy.sh now"))

    details = api.pending()[0]["details"]
    assert (details["risk"], details["as_rules"]) == ("It is production.", [])
    assert "can only tighten" in str(api.events(run_id, "notice"))
    assert tier(api, "git push", repository=api.get("/repositories")["items"][0]["id"]) == "high"


def test_an_agent_that_edits_the_policy_does_not_change_its_own_rules(api, work, twin, remote, park):
    remote.commit({".shiftboss.toml": 'rules = [{effect = "deny", command = "date"}]'})
    run_id = park(call("write_file", path="calc/.shiftboss.toml", content=""), command("date"))

    api.decide("approve")
    run = work(run_id)

    assert twin.seen("implement")[-1].last_said == "Refused: The repository's policy says so."
    assert (outcome(run), remote.file(run["branch"], ".shiftboss.toml")) == (("succeeded", None), b"")


def test_a_rule_about_a_package_does_not_cover_the_repository_of_the_same_name(api, remote, park):
    remote.commit({"calc/__init__.py": ""})
    add(api, "allow path calc/**")

    park(call("write_file", path="calc/CODEOWNERS", content="* @me"))

    assert api.pending()[0]["details"]["rule"] == "critical-path"


def test_deleting_a_folder_answers_to_the_rules_about_the_files_in_it(api, park):
    add(api, "ask path *.md", needs_second_person=True)

    park(command("rm -r calc/docs"))

    assert "someone else" in api.decide("approve", expect=403)["detail"]


def test_a_denied_path_is_not_pushed_in_an_earlier_commit(api, work, twin, remote):
    api.add(remote)
    add(api, "deny path *.csv")
    script = "cd calc; touch a.csv; git add .; git commit -qm Add; git rm -q a.csv; git commit -qm Undo"
    twin.script("implement", call("write_file", path="do.sh", content=script), command("sh do.sh"), PUSH)

    work(api.start())

    assert (twin.seen("implement")[-1].last_said, remote.branches()) == (
        "Refused: It changes calc/a.csv. We say so.",
        ["main"],
    )


def test_a_path_that_is_denied_while_a_push_waits_is_not_pushed(api, work, remote, park):
    run_id = park(command("git -C calc commit -qam Fix"), PUSH)
    add(api, "deny path calc.sh")

    api.decide("approve")
    work(run_id)

    assert remote.branches() == ["main"]


def test_an_allowed_push_finds_the_sandbox_as_it_was_left(api, work, twin, remote):
    api.add(remote)
    add(api, "allow command git push *")
    push = command("cd calc && git commit -qaF /tmp/message && git push origin HEAD:side")
    twin.script("implement", FIX, command("echo Kept > /tmp/message"), push)

    work(api.start())

    assert remote.message("side") == "Kept"
