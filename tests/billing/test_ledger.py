from datetime import UTC, date, datetime, timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from billing import caps, grants, ledger
from billing.limits import set_limits
from billing.models import Account, Hold, LedgerEntry
from billing.prices import Usage
from billing.refusals import CallRefused
from tests.support.money import CENT, demand, new_token, spend

pytestmark = pytest.mark.team


@pytest.fixture
def token(owner):
    return new_token(owner)


@pytest.fixture
def grant(token):
    return grants.find(token)


@pytest.mark.parametrize(
    ("cap", "code"),
    [("run", "run_budget"), ("daily", "daily_cap"), ("monthly", "monthly_cap"), ("person_daily", "person_cap")],
)
def test_each_cap_can_be_spent_to_the_last_token_and_no_further(owner, token, grant, cap, code):
    set_limits(owner, **{f"{cap}_usd": "0.03"})
    spend(token, 3000)

    with pytest.raises(CallRefused, match=r"Only \$0.00 is left of .* of \$0.03") as refusal:
        ledger.reserve(grant, demand(1))
    assert refusal.value.code == code


def test_one_persons_cap_does_not_bind_another(owner, join, token):
    set_limits(owner, person_daily_usd="0.03")
    spend(token, 3000)

    assert ledger.reserve(grants.find(new_token(join("member"))), demand(3000)).output_tokens == 3000


def test_the_output_limit_is_lowered_to_what_is_left(owner, grant):
    set_limits(owner, run_usd="0.02")

    assert ledger.reserve(grant, demand(16_000, minimum=1024)).output_tokens == 2000


def test_a_call_blocked_only_by_a_hold_gets_its_turn_afterwards(owner, grant):
    set_limits(owner, daily_usd="0.03")
    first = ledger.reserve(grant, demand(2000))
    with pytest.raises(ledger.BlockedByHolds):
        ledger.reserve(grant, demand(2000))

    ledger.settle(first, Usage(output=10))

    assert ledger.reserve(grant, demand(2000)).output_tokens == 2000
    assert grants.turns_used(grant.account_id, grant.stage, grant.turn_scope) == 2


def test_a_hold_that_nobody_renews_is_charged_once_as_estimated(api, grant):
    abandoned, renewed = (ledger.reserve(grant, demand(1000)) for _ in range(2))
    Hold.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    ledger.renew([renewed.hold.pk])

    ledger.settle_abandoned()
    ledger.settle(abandoned, Usage(output=5))

    assert list(LedgerEntry.objects.values_list("cost_nano", "estimated")) == [(CENT, True)]
    assert api.get("/usage")["held_usd"] == "0.01"


def test_a_charge_above_its_hold_is_recorded_in_full_and_flagged(api, grant):
    ledger.settle(ledger.reserve(grant, demand(10)), Usage(output=1000))

    (entry,) = api.get("/ledger")["items"]
    assert (entry["cost_usd"], entry["over_hold"], api.get("/usage")["over_hold_calls"]) == ("0.01", True, 1)


def test_grants_of_one_stage_share_their_turns_and_a_refused_call_takes_none(owner):
    account = Account.objects.create(team=owner.team)
    before, after = (new_token(owner, turns=2, account=account) for _ in range(2))
    spend(before, 1)
    ledger.release(ledger.reserve(grants.find(after), demand(1)).hold)
    spend(after, 1)

    with pytest.raises(CallRefused, match="budget of 2 turns"):
        spend(after, 1)


def test_a_token_that_expires_after_it_was_looked_up_reserves_nothing(grant, clock):
    clock(grant.expires_at)

    with pytest.raises(CallRefused, match="expired"):
        ledger.reserve(grant, demand(1))


@pytest.mark.parametrize(
    ("zone", "day", "midnight"),
    [
        (" europe/berlin ", date(2027, 3, 28), datetime(2027, 3, 28, 22, tzinfo=UTC)),  # A day of 23 hours.
        ("America/New York", date(2027, 11, 7), datetime(2027, 11, 8, 5, tzinfo=UTC)),  # One of 25.
        ("America/Havana", date(2027, 3, 13), datetime(2027, 3, 14, 5, tzinfo=UTC)),  # The next has no 00:00.
        ("Pacific/Auckland", date(2027, 12, 31), datetime(2027, 12, 31, 11, tzinfo=UTC)),
    ],
)
def test_a_call_in_flight_at_midnight_counts_on_the_day_of_its_hold(api, owner, clock, zone, day, midnight):
    set_limits(owner, time_zone=zone, daily_usd="0.01")
    clock(midnight - timedelta(minutes=1))
    token = new_token(owner)
    in_flight = ledger.reserve(grants.find(token), demand(1000))
    assert caps.starts_anew_at(owner.team, caps.DAILY).astimezone(UTC) == midnight

    clock(midnight)
    spend(token, 600)
    ledger.settle(in_flight, Usage(output=1000))

    usage = api.get("/usage")
    assert [(row["day"], row["cost_usd"]) for row in usage["by_day"][-2:]] == [
        (str(day), "0.01"),
        (str(day + timedelta(days=1)), "0.006"),
    ]
    assert (usage["today_usd"], usage["month_usd"]) == ("0.006", "0.006" if day.day == 31 else "0.016")


def test_neither_reserving_nor_the_usage_page_reads_the_ledger(owner, token, grant, browse):
    spend(token, 1)

    with CaptureQueriesContext(connection) as queries:
        ledger.reserve(grant, demand(1))
        browse(owner).get("/usage")

    tables = " ".join(query["sql"] for query in queries)
    assert "billing_daytotal" in tables
    assert "billing_ledgerentry" not in tables
