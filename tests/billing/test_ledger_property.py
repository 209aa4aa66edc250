"""Random reserves, settlements, crashes, cap changes and midnights, beside books that the test keeps itself."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

import pytest
from django.db import transaction
from django.db.models import Sum
from django.utils import timezone
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from billing import grants, ledger
from billing.limits import set_limits
from billing.models import Account, DayTotal, Dimension, Hold, LedgerEntry
from billing.money import exact_usd
from billing.prices import Usage
from billing.refusals import CallRefused
from tests.support.money import CENT, MODEL, demand, list_cost, new_token

pytestmark = pytest.mark.team

CAPS = st.sampled_from(["run", "daily", "monthly", "person_daily"])
AMOUNTS = st.integers(0, 15).map(lambda cents: cents * CENT)
SHARES = st.integers(0, 100)


@dataclass
class Call:
    reservation: ledger.Reservation
    run: int
    person: int
    day: date
    # Its hold while it is open, then what it must have been charged.
    nano: int
    fate: str = "open"


class Books(RuleBasedStateMachine):
    def __init__(self, people, clock, fates):
        super().__init__()
        self.people, self.clock, self.fates = people, clock, fates
        self.calls, self.raised = [], {}
        self.transaction = transaction.atomic()
        self.transaction.__enter__()
        clock(datetime(2027, 1, 30, 12, tzinfo=UTC))
        self.grants = [grants.find(new_token(people[run % 2], repositories="ab"[: run % 3])) for run in range(3)]

    @initialize()
    def set_caps(self):
        self.caps = {"run": 8 * CENT, "daily": 10 * CENT, "monthly": 14 * CENT, "person_daily": 9 * CENT}
        set_limits(self.people[0], **{f"{cap}_usd": exact_usd(nano) for cap, nano in self.caps.items()})

    @rule(run=st.integers(0, 2), prompt=st.integers(0, 8000), output=st.integers(1, 6000))
    def reserve(self, run, prompt, output):
        today, least = timezone.now().date(), min(output, 100)
        counted = {
            "run": [call for call in self.calls if call.run == run],
            "daily": [call for call in self.calls if call.day == today],
            "monthly": [call for call in self.calls if call.day.month == today.month],
            "person_daily": [call for call in self.calls if (call.day, call.person) == (today, run % 2)],
        }
        in_force = self.caps | self.raised
        room = min(in_force[cap] - sum(call.nano for call in calls) for cap, calls in counted.items())
        worst = {"input_tokens": 0, "cache_creation_input_tokens": prompt}
        try:
            reservation = ledger.reserve(self.grants[run], demand(output, least, prompt))
        except CallRefused:
            assert room < list_cost(MODEL, worst | {"output_tokens": least})
            self.fates.add("refused")
        except ledger.BlockedByHolds:
            assert any(call.fate == "open" for call in self.calls)
            assert room < list_cost(MODEL, worst | {"output_tokens": output})
            self.fates.add("blocked")
        else:
            held = list_cost(MODEL, worst | {"output_tokens": reservation.output_tokens})
            assert reservation.hold.held_nano == held <= room
            self.calls.append(Call(reservation, run, run % 2, today, held))

    @precondition(lambda self: self.calls)
    @rule(data=st.data(), read=SHARES, written=SHARES, output=SHARES)
    def settle(self, data, read, written, output):
        call = data.draw(st.sampled_from(self.calls))  # Closed ones too: closing again must change nothing.
        prompt = Usage(**call.reservation.hold.tokens).prompt_tokens
        read = prompt * read // 100
        written = (prompt - read) * written // 100
        usage = Usage(prompt - read - written, call.reservation.output_tokens * output // 100, read, written)
        ledger.settle(call.reservation, usage)
        names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        self.close(call, "settled", list_cost(MODEL, dict(zip(names, usage, strict=False))))

    @precondition(lambda self: self.calls)
    @rule(data=st.data())
    def release(self, data):
        call = data.draw(st.sampled_from(self.calls))
        ledger.release(call.reservation.hold)
        self.close(call, "released", 0)

    @precondition(lambda self: self.calls)
    @rule(data=st.data())
    def crash(self, data):
        survivors = data.draw(st.lists(st.sampled_from(self.calls), max_size=2))
        self.clock(timezone.now() + ledger.HOLD_LIFE * 2)
        ledger.renew([call.reservation.hold.pk for call in survivors])
        ledger.settle_abandoned()
        for call in self.calls:
            if call not in survivors:
                self.close(call, "cut", call.nano)

    @rule(cap=CAPS, nano=AMOUNTS, today_only=st.booleans())
    def change_cap(self, cap, nano, today_only):
        if today_only := today_only and cap != "run":
            nano += self.caps[cap]
        set_limits(self.people[0], today_only=today_only, **{f"{cap}_usd": exact_usd(nano)})
        self.raised.pop(cap, None)
        (self.raised if today_only else self.caps)[cap] = nano

    @rule()
    def pass_midnight(self):
        self.clock(timezone.now() + timedelta(days=1))
        self.raised = {}

    def close(self, call, fate, nano):
        if call.fate == "open":
            call.fate, call.nano = fate, nano
            self.fates.add(fate)

    def teardown(self):
        try:
            for fate, rows in {
                "settled": LedgerEntry.objects.filter(estimated=False).values_list("cost_nano", flat=True),
                "cut": LedgerEntry.objects.filter(estimated=True).values_list("cost_nano", flat=True),
                "open": Hold.objects.values_list("held_nano", flat=True),
            }.items():
                assert sorted(rows) == sorted(call.nano for call in self.calls if call.fate == fate)
            charged = sum(call.nano for call in self.calls if call.fate != "open")
            assert Account.objects.aggregate(sum=Sum("spent_nano"))["sum"] == charged
            for dimension in Dimension:
                assert sum(row.cost_nano for row in DayTotal.objects.filter(dimension=dimension)) == charged
        finally:
            transaction.set_rollback(True)
            self.transaction.__exit__(None, None, None)


def test_no_hold_passes_a_cap_in_force_and_the_ledger_is_the_providers_count(owner, join, clock):
    people, fates = [owner, join("member")], set()

    run_state_machine_as_test(
        lambda: Books(people, clock, fates), settings=settings(max_examples=40, stateful_step_count=40)
    )

    assert fates == {"settled", "released", "cut", "refused", "blocked"}
