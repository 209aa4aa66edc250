import pytest
from cryptography.exceptions import InvalidTag

from controlplane.credentials import vault
from controlplane.credentials.models import ModelKey, Secret
from controlplane.teams.models import AuditEntry, Team
from tests.twins.anthropic import KEY


@pytest.mark.parametrize("pasted", [KEY, f"{KEY}\n", f'  "{KEY}"\r\n'])
def test_a_pasted_key_is_stored_clean_and_never_comes_back(api, pasted):
    added = api.post("/credentials", provider="anthropic", secret=pasted, base_url=" HTTP://Localhost:9/proxy/v1/ ")

    assert vault.reveal(Secret.objects.get()) == KEY
    assert (added["last_four"], added["base_url"]) == (KEY[-4:], "http://localhost:9/proxy")
    assert (
        KEY not in f"{added} {api.get('/credentials')} {Secret.objects.values()[0]} {list(AuditEntry.objects.values())}"
    )


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"secret": " "}, "empty"),
        ({"secret": "canary\r\nx-evil: 1"}, "one word"),
        ({"secret": "sk-ant-oat01-canary"}, "subscription token"),
        ({"secret": "canary", "base_url": "ftp://x"}, "https://"),
        ({"secret": "canary", "base_url": "https://me:canary@x"}, "no credentials"),
        ({"secret": ["canary"]}, "secret"),
    ],
)
def test_a_bad_key_is_refused_without_repeating_it(api, body, cause):
    detail = api.post("/credentials", provider="anthropic", expect=422, **body)["detail"]

    assert cause in detail
    assert "canary" not in detail


def test_a_new_key_replaces_the_old_one(api):
    for secret in ("first", "second"):
        api.post("/credentials", provider="anthropic", secret=secret)

    assert (vault.reveal(ModelKey.objects.get().secret), Secret.objects.count()) == ("second", 1)


def test_each_secret_has_its_own_data_key_and_opens_only_for_its_team(owner):
    first, second = (vault.seal(owner.team, "same") for _ in range(2))
    assert first.wrapped_key != second.wrapped_key

    first.team = Team.objects.create(name="Others")

    with pytest.raises(InvalidTag):
        vault.reveal(first)
