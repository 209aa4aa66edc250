from datetime import timedelta
from functools import partial

import pytest
from django.test import Client
from django.utils import timezone

from controlplane.teams import throttle
from controlplane.teams.actions import add_member, create_sign_in_token
from controlplane.teams.models import AuditEntry, SignInCounter, Team
from tests.support.forms import submit
from tests.support.people import (
    PASSWORD,
    by_link,
    invite,
    is_in,
    logged,
    new_password,
    sign_up,
    together,
    try_password,
)

pytestmark = pytest.mark.team

OTHER = "violet ferry anvil"


@pytest.fixture(autouse=True)
def fixed_slots(settings):
    """Which addresses share a counter follows from the secret key."""
    settings.SECRET_KEY = "a fixed key for these tests"


@pytest.fixture
def email(owner):
    by_link(owner).post("/team/password", new_password())
    owner.user.refresh_from_db()
    return owner.user.email


def test_a_link_works_once_and_not_after_it_expires(owner, clock):
    once, late = (f"/sign-in/{create_sign_in_token(owner)}" for _ in range(2))

    opened = together(*[partial(Client().get, once) for _ in range(3)])
    assert sorted((each.status_code, is_in(each.client)) for each in opened) == [(302, True), *[(403, False)] * 2]

    clock(timezone.now() + timedelta(hours=12, seconds=1))
    assert Client().get(late).status_code == 403
    assert [details["cause"] for _, details in logged("account.sign_in_failed")] == ["expired link"]


def test_a_password_is_the_way_back_in_after_signing_out(owner):
    client = by_link(owner)
    submit(client, client.get("/team/password"), "Set password", **new_password())
    page = submit(client, client.get("/team"), "Sign out")
    assert not is_in(client)

    submit(client, page, "Sign in", username=" Owner@LocalHost ", password=PASSWORD)

    assert is_in(client)
    assert [details["method"] for _, details in logged("account.signed_in")] == ["link", "password"]
    for action in ("account.signed_out", "account.password_set"):
        assert logged(action) == [(owner.user.email, {"address": "127.0.0.1"})]


def test_a_failure_looks_the_same_for_any_address_and_each_team_of_the_account_hears_of_it(email, join):
    add_member(Team.objects.create(name="Others"), email, "owner")

    for typed in (email, "unknown@example.com", join("member").user.email):
        refused = try_password(typed, OTHER)
        assert "The email address or the password is wrong." in refused.text
        assert not is_in(refused.client)

    failures = logged("account.sign_in_failed")
    assert failures[:2] == [(None, {"email": email, "cause": "wrong password", "address": "192.0.2.1"})] * 2
    assert len(failures) == 3
    assert OTHER not in str(list(AuditEntry.objects.values()))


def test_signing_in_leads_to_the_page_that_was_asked_for(email):
    client = Client()
    page = client.get("/audit?kind=key&page=2", follow=True)

    page = submit(client, page, "Sign in", username=email, password=OTHER)
    page = submit(client, page, "Sign in", password=PASSWORD)

    assert page.redirect_chain == [("/audit?kind=key&page=2", 302)]


@pytest.mark.parametrize("onward", ["https://other.example", "//other.example", "/\\other.example", "javascript:x"])
def test_signing_in_leads_to_no_other_site(email, onward):
    assert try_password(email, next=onward).url == "/"


def test_a_change_takes_the_old_password_and_ends_other_sessions(email):
    here, there = try_password(email).client, try_password(email).client

    assert "incorrectly" in here.post("/team/password", {"old_password": "x", **new_password(OTHER)}).text
    assert "required" in here.post("/team/password", new_password(OTHER)).text
    assert is_in(there)
    here.post("/team/password", {"old_password": PASSWORD, **new_password(OTHER)})

    assert (is_in(here), is_in(there)) == (True, False)
    assert [is_in(try_password(email, each).client) for each in (PASSWORD, OTHER)] == [False, True]


def test_a_fresh_link_replaces_a_forgotten_password(owner, email, clock):
    stale = by_link(owner)
    clock(timezone.now() + timedelta(minutes=61))
    assert "required" in stale.post("/team/password", new_password(OTHER)).text

    by_link(owner).post("/team/password", new_password(OTHER))

    assert is_in(try_password(email, OTHER).client)


@pytest.mark.parametrize("known", [True, False])
def test_guesses_at_one_account_stop_at_its_limit_however_they_are_spread(email, known):
    typed = email if known else "unknown@example.com"
    guesses = [partial(try_password, typed.upper() if n % 2 else typed, OTHER, f"192.0.2.{n}") for n in range(8)]

    statuses = [response.status_code for _ in range(2) for response in together(*guesses)]

    assert sorted(statuses) == [200] * 10 + [429] * 6
    assert len(logged("account.sign_in_failed")) == (10 if known else 0)


def test_the_right_password_waits_too_and_is_told_how_long(email, clock):
    for _ in range(throttle.PER_ACCOUNT):
        try_password(email, OTHER)
    clock(SignInCounter.objects.latest("resets_at").resets_at - timedelta(minutes=5))

    refused = try_password(email, address="192.0.2.2")

    assert (refused.status_code, is_in(refused.client)) == (429, False)
    assert 0 < int(refused["Retry-After"]) <= 300
    clock(timezone.now() + timedelta(seconds=int(refused["Retry-After"])))
    assert is_in(try_password(email).client)


@pytest.mark.parametrize(
    ("address", "same", "other"),
    [("192.0.2.1", "::ffff:192.0.2.1", "192.0.2.2"), ("2001:db8::1", "2001:db8::2:3", "2001:db8:0:1::1")],
)
def test_one_address_has_one_limit_for_links_invitations_and_passwords(email, address, same, other):
    client = Client(REMOTE_ADDR=address)
    for number in range(throttle.PER_ADDRESS // 3):
        assert client.get("/sign-in/wrong").status_code == client.get("/join/wrong").status_code == 403
        assert try_password(f"{number}@example.com", address=address).status_code == 200

    for refused in (client.get("/sign-in/wrong"), client.get("/join/wrong"), try_password(email, address=same)):
        assert (refused.status_code, "Retry-After" in refused) == (429, True)
    assert is_in(try_password(email, address=other).client)


def test_a_stranger_cannot_lock_anyone_out_of_a_valid_link_or_invitation(api, owner, email):
    for _ in range(throttle.PER_ADDRESS):
        try_password(email, OTHER, "127.0.0.1")
        Client().get("/sign-in/wrong")
    assert Client().get("/sign-in/wrong").status_code == try_password(email).status_code == 429

    assert is_in(by_link(owner))
    assert is_in(sign_up(invite(api)))


def test_sign_ins_that_succeed_are_not_counted(email):
    assert {try_password(email).status_code for _ in range(throttle.PER_ADDRESS + 1)} == {302}


def test_a_stolen_session_cannot_guess_the_password_freely(email):
    client = try_password(email).client

    guesses = [client.post("/team/password", {"old_password": "x"}) for _ in range(throttle.PER_ACCOUNT + 1)]

    assert [each.status_code for each in guesses[-2:]] == [200, 429]


def test_a_flood_fills_a_fixed_number_of_rows_which_then_go(owner, monkeypatch, clock):
    monkeypatch.setattr(throttle, "SLOTS", 5)
    for number in range(40):
        try_password(f"{number}@example.com", address=f"192.0.2.{number}")
    assert SignInCounter.objects.count() == 10

    clock(timezone.now() + throttle.WINDOW)
    Client().get("/sign-in/wrong")

    assert SignInCounter.objects.count() == 1
