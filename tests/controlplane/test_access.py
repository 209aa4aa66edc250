"""Generated from the URL map: a route with no entry here fails."""

import re

import pytest
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver

from billing import grants, ledger
from controlplane.api import api as ninja_api
from controlplane.teams.actions import add_member, create_api_token, create_sign_in_token
from controlplane.teams.models import Role, SignInLink, Team
from runs.models import Approval, Artifact, Run
from tests.support.api import content_of
from tests.support.money import demand, new_token, spend

OPEN = {"healthz", "sign-in", "sign-in/<str:token>", "sign-out"}
OWN = {"team/tokens/<int:token_id>/revoke", "notices/<int:notice_id>/dismiss"}
BUDGET = dict.fromkeys(["run_usd", "daily_usd", "monthly_usd", "concurrent_runs", "run_minutes"], 1) | {
    "time_zone": "UTC"
}
TURNS = dict.fromkeys(["plan", "implement", "review", "test", "lint", "answer"], 1)
PRICE = {"model": "m", "input": 1, "output": 1}
# Route: the least role that may change something there, and a valid body. Any member may read.
WRITES = {
    "POST ": ("member", {"task": "x", "repositories": "{repository_id}"}),
    "POST runs/<int:run_id>/cancel": ("member", {}),
    "POST runs/<int:run_id>/retry": ("member", {}),
    "POST runs/<int:run_id>/messages": ("member", {"text": "x"}),
    "POST approvals/<int:approval_id>/decide": ("member", {"decision": "approved"}),
    "POST repositories": ("admin", {"url": "acme/web"}),
    "POST repositories/<int:repository_id>": ("admin", {"test_command": "x"}),
    "POST repositories/<int:repository_id>/check": ("member", {}),
    "POST repositories/<int:repository_id>/remove": ("admin", {}),
    "POST keys": ("admin", {"secret": "x"}),
    "POST keys/<int:key_id>/remove": ("admin", {}),
    "POST budget": ("admin", BUDGET | TURNS),
    "POST budget/raise": ("admin", {"cap": "daily_cap", "usd": "99"}),
    "POST budget/pause": ("admin", {}),
    "POST prices": ("admin", PRICE),
    "POST prices/<int:price_id>/remove": ("admin", {}),
    "POST api/v1/prices": ("admin", PRICE),
    "DELETE api/v1/prices/<int:price_id>": ("admin", {}),
    "POST team": ("viewer", {"name": "x"}),
    "POST team/switch": ("viewer", {"team": "1"}),
    "POST api/v1/credentials": ("admin", {"provider": "anthropic", "secret": "x"}),
    "DELETE api/v1/credentials/<int:key_id>": ("admin", {}),
    "PATCH api/v1/budget": ("admin", BUDGET),
    "POST api/v1/repositories": ("admin", {"url": "acme/web"}),
    "PATCH api/v1/repositories/<int:repository_id>": ("admin", {}),
    "DELETE api/v1/repositories/<int:repository_id>": ("admin", {}),
    "POST api/v1/repositories/<int:repository_id>/check": ("member", {}),
    "POST api/v1/runs": ("member", {"task": "x"}),
    "POST api/v1/runs/<int:run_id>/cancel": ("member", {}),
    "POST api/v1/runs/<int:run_id>/retry": ("member", {}),
    "POST api/v1/runs/<int:run_id>/messages": ("member", {"text": "x"}),
    "POST api/v1/approvals/<int:approval_id>/approve": ("member", {}),
    "POST api/v1/approvals/<int:approval_id>/reject": ("member", {}),
}


def routes():
    included = [
        each.url_patterns if isinstance(each, URLResolver) else [each]
        for each in get_resolver().url_patterns
        if str(each.pattern) != "api/v1/"
    ]
    pages = [str(each.pattern) for patterns in included for each in patterns]
    api = [re.sub(r"{(\w+)}", r"<int:\1>", path[1:]) for path in ninja_api.get_openapi_schema()["paths"]]
    return [route for route in pages + api if route not in OPEN | OWN]


@pytest.fixture
def ids(api, owner, twin, remote):
    ids = {"key_id": api.add_key(twin)["id"], "repository_id": api.add(remote), "run_id": api.start("A canary task")}
    api.post(f"/repositories/{ids['repository_id']}/check")
    run = Run.objects.get()
    ids["approval_id"] = Approval.objects.create(run=run, key="k", kind="action", summary="A canary command").pk
    ids["artifact_id"] = Artifact.objects.create(run=run, name="log", text="A canary log").pk
    ids["price_id"] = api.post("/prices", **PRICE | {"model": "canary"})["id"]
    token = new_token(owner, account=run.account, repositories=["calc"])
    spend(token, 1, "canary")
    ledger.reserve(grants.find(token), demand(1, model="canary"))
    return ids


def signed_in(member):
    client = Client(headers={"Authorization": f"Bearer {create_api_token(member, 'tests')}"})
    client.force_login(member.user)
    return client


def visit(client, method, route, ids):
    body = WRITES.get(f"{method} {route}", (None, {}))[1]
    body = {name: value.format(**ids) if isinstance(value, str) else value for name, value in body.items()}
    path = "/" + re.sub(r"<int:(\w+)>", lambda found: str(ids[found[1]]), route)
    as_json = {"content_type": "application/json"} if route.startswith("api/") and method != "GET" else {}
    with transaction.atomic():
        response = getattr(client, method.lower())(path, body, **as_json)
        transaction.set_rollback(True)
    return response


def test_every_route_admits_exactly_the_roles_that_it_should(ids, owner, join):
    clients = {role: signed_in(join(role)) for role in Role.values}
    outsider, stranger = signed_in(join("owner", Team.objects.create(name="Others"))), Client()
    tried = set()

    for route in routes():
        for method in ("GET", "POST", "PATCH", "DELETE"):
            if visit(clients["owner"], method, route, ids).status_code == 405:
                continue
            name = f"{method} {route}"
            tried.add(name)
            least = "viewer" if method == "GET" else WRITES[name][0]
            for role, client in clients.items():
                status = visit(client, method, route, ids).status_code
                allowed = Role.values.index(role) >= Role.values.index(least)
                assert status in ((200, 201, 202, 204, 302, 409) if allowed else (403,)), (name, role, status)

            turned_away = visit(stranger, method, route, ids)
            assert turned_away.status_code == 401 or turned_away.url == "/sign-in", name
            foreign = visit(outsider, method, route, ids)
            assert foreign.status_code == 404 or "<" not in route, name
            assert not re.search(b"canary|calc", content_of(foreign)), name

    assert tried >= WRITES.keys()


def test_another_teams_repository_cannot_be_named_in_a_run(ids, api_of, join):
    outsider = api_of(join("owner", Team.objects.create(name="Others")))

    outsider.post("/runs", task="x", repositories=[ids["repository_id"]], expect=422)


def test_a_token_is_revoked_only_by_its_owner_and_then_stops_working(api, owner, join):
    path = f"/team/tokens/{owner.tokens.get().pk}/revoke"
    assert signed_in(join("admin")).post(path).status_code == 404

    signed_in(owner).post(path)

    api.get("/runs", expect=401)


def test_adding_someone_again_changes_only_what_is_given(owner, join):
    email = join("viewer").user.email

    renamed = add_member(owner.team, f" {email.upper()} ", None, "Vee")

    assert (renamed.role, renamed.user.name, owner.team.memberships.count()) == ("viewer", "Vee", 2)


def test_a_sign_in_link_works_once_and_not_after_it_expires(owner):
    once, late = (f"/sign-in/{create_sign_in_token(owner)}" for _ in range(2))

    assert Client().get(once, follow=True).redirect_chain == [("/", 302)]
    assert Client().get(once).status_code == 403
    SignInLink.objects.update(expires_at=owner.team.created_at)
    assert Client().get(late).status_code == 403


def test_a_page_refuses_a_post_from_another_site_and_the_api_refuses_cookies(owner):
    client = Client(enforce_csrf_checks=True)
    client.force_login(owner.user)

    assert client.post("/keys", {"secret": "x"}).status_code == 403
    assert client.get("/api/v1/runs").status_code == 401
