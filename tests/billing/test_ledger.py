from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

import pytest
from django.db import transaction
from django.db.models import Sum
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from billing import grants, ledger
from billing.budgets import set_limits
from billing.models import Account, Hold, LedgerEntry
from billing.prices import Usage, price_of
from billing.refusals import CallRefused
from billing.usage import held_nano, spend_today
from tests.support.money import MODEL, OUTPUT, new_token

pytestmark = pytest.mark.team

CENT = 10**7


@pytest.fixture
def grant(owner):
    return grants.find(new_token(owner))


def worst(output_tokens, minimum=None):
    """A call with no input, so that 1,000 tokens cost one cent."""
    return ledger.WorstCase(MODEL, price_of(MODEL).rates(0), Usage(), output_tokens, minimum or output_tokens)


def spend(grant, output_tokens):
    ledger.settle(ledger.reserve(grant, worst(output_tokens)).hold, price_of(MODEL), Usage(output=output_tokens))


@pytest.mark.parametrize(("cap", "code"), [("run", "run_budget"), ("daily", "daily_cap"), ("monthly", "monthly_cap")])
def test_each_cap_can_be_spent_to_the_last_token_and_no_further(owner, grant, cap, code):
    set_limits(owner, **{f"{cap}_usd": "0.03"})
    spend(grant, 3000)

    with pytest.raises(CallRefused, match=r"cap of \$0.03 .* \$0.00 is left") as refusal:
        ledger.reserve(grant, worst(1))
    assert refusal.value.code == code


def test_the_output_limit_is_lowered_to_what_is_left(owner, grant):
    set_limits(owner, run_usd="0.02")

    assert ledger.reserve(grant, worst(16_000, minimum=1024)).output_tokens == 2000


def test_a_call_blocked_only_by_a_hold_gets_its_turn_afterwards(owner, grant):
    set_limits(owner, daily_usd="0.03")
    first = ledger.reserve(grant, worst(2000)).hold
    with pytest.raises(ledger.BlockedByHolds):
        ledger.reserve(grant, worst(2000))

    ledger.settle(first, price_of(MODEL), Usage(output=10))

    assert ledger.reserve(grant, worst(2000)).output_tokens == 2000


def test_a_hold_that_nobody_renews_is_charged_once_as_estimated(owner, grant):
    abandoned, renewed = (ledger.reserve(grant, worst(1000)).hold for _ in range(2))
    Hold.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    ledger.renew([renewed.pk])

    ledger.settle_abandoned()
    ledger.settle(abandoned, price_of(MODEL), Usage(output=5))

    assert list(LedgerEntry.objects.values_list("cost_nano", "estimated")) == [(CENT, True)]
    assert held_nano(owner.team) == CENT


def test_a_charge_above_its_hold_is_recorded_in_full_and_flagged(grant):
    ledger.settle(ledger.reserve(grant, worst(10)).hold, price_of(MODEL), Usage(output=1000))

    entry = LedgerEntry.objects.get()
    assert (entry.cost_nano, entry.over_hold) == (CENT, True)


def test_grants_of_one_stage_share_their_turns_and_a_refused_call_takes_none(owner):
    account = Account.objects.create(team=owner.team)
    before, after = (grants.find(new_token(owner, turns=2, account=account)) for _ in range(2))
    spend(before, 1)
    ledger.release(ledger.reserve(after, worst(1)).hold)
    spend(after, 1)

    with pytest.raises(CallRefused, match="budget of 2 turns"):
        ledger.reserve(after, worst(1))


def test_a_call_in_flight_at_midnight_counts_on_the_day_of_its_hold(owner, monkeypatch):
    set_limits(owner, time_zone=" europe/berlin ")
    # Half past eleven in Berlin, on the evening of a day that had 23 hours.
    monkeypatch.setattr(timezone, "now", lambda: datetime(2026, 3, 29, 21, 30, tzinfo=UTC))
    hold = ledger.reserve(grants.find(new_token(owner)), worst(1000)).hold
    assert owner.team.next_midnight() == datetime(2026, 3, 29, 22, tzinfo=UTC)

    monkeypatch.setattr(timezone, "now", lambda: datetime(2026, 3, 29, 22, 1, tzinfo=UTC))
    ledger.settle(hold, price_of(MODEL), Usage(output=1000))

    assert LedgerEntry.objects.get().day == date(2026, 3, 29)
    assert spend_today(owner.team).spent_nano == 0


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.sampled_from(["reserve", "reserve", "settle", "release", "crash", "cap"]), st.integers(1, 4000)),
        max_size=30,
    )
)
def test_settled_plus_held_never_passes_the_cap_in_force(owner, steps):
    with transaction.atomic():
        grant, holds, price = grants.find(new_token(owner)), [], price_of(MODEL)
        cap = set_limits(owner, daily_usd="0.05").daily_nano
        for step, tokens in steps:
            if step == "reserve":
                with suppress(CallRefused, ledger.BlockedByHolds):
                    holds.append(ledger.reserve(grant, worst(tokens, minimum=min(tokens, 100))).hold)
                    assert spend_today(owner.team).spent_nano + held_nano(owner.team) <= cap
            elif step == "cap":
                cap = set_limits(owner, daily_usd=tokens / 40_000).daily_nano
            elif holds:
                hold = holds[tokens % len(holds)]  # Closed ones stay in the list, to be closed again.
                if step == "settle":
                    ledger.settle(hold, price, Usage(output=min(tokens, hold.amount_nano // OUTPUT)))
                else:
                    (ledger.release if step == "release" else ledger.settle_at_hold)(hold)

        total = LedgerEntry.objects.aggregate(total=Sum("cost_nano", default=0))["total"]
        assert total == spend_today(owner.team).spent_nano == Account.objects.get().spent_nano
        assert LedgerEntry.objects.count() + Hold.objects.count() <= len(holds)
        transaction.set_rollback(True)
