from base64 import b64encode

import pytest

from controlplane.credentials import actions, vault
from controlplane.credentials.lookup import OpenRegistry, registries_of, secrets_of
from controlplane.credentials.models import Registry, Secret
from controlplane.errors import Refused
from controlplane.teams.models import AuditEntry, Team
from tests.support.forms import submit

URL = "https://packages.example/simple"
TOKEN = "canary-0123456789-wxyz"


def basic(login):
    return f"Basic {b64encode(login.encode()).decode()}"


def with_login(login):
    return URL.replace("//", f"//{login}@")


@pytest.mark.parametrize(
    ("kind", "url", "secret", "authorization"),
    [
        ("npm", URL, f" {TOKEN}\r\n", f"Bearer {TOKEN}"),
        ("NPM", " HTTPS://Packages.Example:443/simple/ ", f'"{TOKEN}"', f"Bearer {TOKEN}"),
        ("npm", URL, f"//packages.example/simple/:_authToken={TOKEN}", f"Bearer {TOKEN}"),
        ("npm", URL, f"ci:{TOKEN}", basic(f"ci:{TOKEN}")),
        ("npm", with_login(TOKEN), None, f"Bearer {TOKEN}"),
        ("other", URL, TOKEN, f"Bearer {TOKEN}"),
        ("other", URL, basic(f"ci:{TOKEN}"), basic(f"ci:{TOKEN}")),
        ("pip", URL, TOKEN, basic(f"__token__:{TOKEN}")),
        ("pip", URL, f"bearer {TOKEN}", f"Bearer {TOKEN}"),
        ("pip", with_login(f"ci%40corp:%2F{TOKEN}"), "", basic(f"ci@corp:/{TOKEN}")),
        ("pip", with_login("ci"), TOKEN, basic(f"ci:{TOKEN}")),
        ("pip", with_login(TOKEN), "", basic(f"{TOKEN}:")),
    ],
)
def test_a_token_is_read_as_people_paste_it_and_never_comes_back(api, owner, kind, url, secret, authorization):
    added = api.post("/registries", kind=kind, url=url, secret=secret)

    opened = registries_of(owner.team_id)
    assert opened == [OpenRegistry(kind.lower(), URL, authorization, may_be_private=True)]
    assert (added["url"], added["last_four"]) == (URL, "wxyz")
    stored = [list(model.objects.values()) for model in (Registry, Secret, AuditEntry)]
    assert "canary" not in f"{added} {api.get('/registries')} {stored}"
    assert authorization not in repr(opened)


@pytest.mark.parametrize(
    ("url", "secret", "cause"),
    [
        (URL, " ", "empty"),
        (URL, ":", "empty"),
        (URL, "canary\r\nx-evil: 1", "one line"),
        (URL, "a canary", "one word"),
        (URL, "Basic canary", "base64"),
        (URL, "canary" * 2000, "over 8,000"),
        ("packages.example", "canary", "https://"),
        (f"{URL}?token=canary", "x", "other field"),
        (with_login("ci:1/canary"), "x", "other field"),
        (with_login("ci:canary"), "another", "only one"),
    ],
    ids=lambda each: each[:40],
)
def test_a_bad_token_is_refused_without_repeating_it(api, url, secret, cause):
    detail = api.post("/registries", kind="pip", url=url, secret=secret, expect=422)["detail"]

    assert (cause in detail, "canary" in detail, Secret.objects.count()) == (True, False, 0)


@pytest.mark.team
def test_the_same_url_replaces_the_token_and_removing_leaves_nothing(api, owner, monkeypatch):
    monkeypatch.setattr(actions, "MAX_REGISTRIES", 1)
    for secret in ("first", "second"):
        added = api.post("/registries", kind="npm", url=URL, secret=secret)
    api.post("/registries", kind="npm", url=f"{URL}/@scope", secret="third", expect=409)
    assert (secrets_of(owner.team_id), added["last_four"]) == (["second"], "")

    api("DELETE", f"/registries/{added['id']}")

    assert (registries_of(owner.team_id), Secret.objects.count()) == ([], 0)
    audited = AuditEntry.objects.filter(details__url=URL).order_by("id").values_list("action", flat=True)
    assert list(audited) == ["registry.added", "registry.replaced", "registry.removed"]


def test_only_the_teams_admins_change_its_registries(api, api_of, join):
    added, others = api.post("/registries", kind="npm", url=URL, secret=TOKEN), Team.objects.create(name="Others")
    member, outsider = api_of(join("member")), api_of(join("owner", others))

    member.post("/registries", kind="npm", url=URL, secret="x", expect=403)
    member("DELETE", f"/registries/{added['id']}", expect=403)
    outsider("DELETE", f"/registries/{added['id']}", expect=404)
    assert (outsider.get("/registries")["items"], registries_of(others.pk), secrets_of(others.pk)) == ([], [], [])


def test_a_private_registry_takes_the_operator_whose_word_outlasts_a_new_token(api, api_of, owner, join, dns, settings):
    dns["packages.example"] = ["10.0.0.5"]
    admin, body = api_of(join("admin")), {"kind": "npm", "url": URL, "secret": TOKEN}
    assert "private" in admin.post("/registries", expect=422, **body)["detail"]

    api.post("/registries", **body)
    admin.post("/registries", **body)
    settings.PRIVATE_ADDRESSES = ["10.0.0.0/8"]
    admin.post("/registries", **body | {"url": f"{URL}/more"})

    assert [each.may_be_private for each in registries_of(owner.team_id)] == [True, False]


def test_the_scan_gets_every_secret_that_opens(api, owner):
    api.post("/registries", kind="pip", url=URL, secret=f"ci:{TOKEN}")
    api.post("/credentials", provider="anthropic", secret="own-key", personal=True)
    vault.seal(owner.team, "a repository's")
    assert secrets_of(owner.team_id) == [f"ci:{TOKEN}", TOKEN, "own-key", "a repository's"]

    Secret.objects.exclude(registry=None).update(ciphertext=b"")

    assert secrets_of(owner.team_id) == ["own-key", "a repository's"]
    with pytest.raises(Refused, match=f"{URL} cannot be opened"):
        registries_of(owner.team_id)


def test_the_page_keeps_what_was_typed_but_for_its_credentials(owner, browse):
    browser = browse(owner)

    page = submit(browser, browser.get("/keys"), "Store token", kind="pip", url=with_login(f"ci:{TOKEN}"), secret="x")
    assert (f'value="{URL}"' in page.text, "only one" in page.text, "canary" in page.text) == (True, True, False)
    page = submit(browser, page, "Store token", kind="pip", secret=TOKEN)
    assert ("••••wxyz" in page.text, "canary" in page.text) == (True, False)
    submit(browser, page, "Remove")
    assert not Registry.objects.exists()
