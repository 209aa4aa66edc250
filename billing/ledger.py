"""Reserve before a call, settle after it. Settled plus held never passes a cap."""

import logging
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from datetime import date, timedelta

from django.db import transaction
from django.db.models import F, Q, Sum
from django.utils import timezone

from billing import grants
from billing.budgets import lock_budget
from billing.models import Account, Budget, DaySpend, Grant, Hold, LedgerEntry
from billing.money import display_usd
from billing.prices import NANO_PER_RATE_UNIT, Price, Rates, Usage
from billing.refusals import CallRefused, Code

logger = logging.getLogger(__name__)

HOLD_LIFE = timedelta(seconds=30)


class BlockedByHolds(Exception):
    """The call would get more room once other calls have settled."""


class DoesNotFit(Exception):
    """The call does not fit as asked, and the caller wished to know before it is cut down."""


@dataclass(frozen=True)
class WorstCase:
    model: str
    rates: Rates
    # The input bound, under the dearest kind of input that the request can be charged as.
    prompt: Usage
    max_output_tokens: int
    min_output_tokens: int

    def cost_nano(self, output_tokens: int) -> int:
        return self.rates.cost_nano(replace(self.prompt, output=output_tokens))

    def output_affordable(self, room_nano: int) -> int:
        """How many of the wanted output tokens this much money covers; negative if not even the input."""
        left = room_nano - self.cost_nano(0)
        if left < 0:
            return -1
        if self.rates.output == 0:
            return self.max_output_tokens
        return min(self.max_output_tokens, int(left / (self.rates.output * NANO_PER_RATE_UNIT)))


@dataclass(frozen=True)
class Reservation:
    hold: Hold
    output_tokens: int


@dataclass(frozen=True)
class _Cap:
    code: Code
    name: str
    cap_nano: int
    spent_nano: int
    held_nano: int
    next_step: str

    @property
    def left_nano(self) -> int:
        return self.cap_nano - self.spent_nano


@transaction.atomic
def reserve(grant: Grant, call: WorstCase, *, may_lower: bool = True) -> Reservation:
    budget = lock_budget(grant.team_id)
    if not Grant.objects.filter(pk=grant.pk, expires_at__gt=timezone.now()).exists():
        raise CallRefused(Code.GRANT, "This token has expired or was revoked.")
    if grants.turns_used(grant.account_id, grant.stage, grant.turn_scope) >= grant.turn_limit:
        raise CallRefused(
            Code.TURN_BUDGET,
            f"The {grant.stage} stage used its budget of {grant.turn_limit} turns. "
            "Retry to go on from here with a fresh one, or raise it on the Budget page.",
        )
    day = grant.team.today()
    caps = _caps(budget, grant.account_id, day)
    output_tokens = call.output_affordable(min(cap.left_nano - cap.held_nano for cap in caps))
    if output_tokens < call.max_output_tokens:
        if not may_lower:
            raise DoesNotFit
        for cap in caps:
            if call.output_affordable(cap.left_nano) < call.min_output_tokens:
                raise _over(cap, call)
        if output_tokens < call.output_affordable(min(cap.left_nano for cap in caps)):
            raise BlockedByHolds
    Grant.objects.filter(pk=grant.pk).update(turns=F("turns") + 1)
    hold = Hold.objects.create(
        team_id=grant.team_id,
        grant=grant,
        model=call.model,
        day=day,
        amount_nano=call.cost_nano(output_tokens),
        expires_at=timezone.now() + HOLD_LIFE,
    )
    return Reservation(hold, output_tokens)


def settle(hold: Hold, price: Price, usage: Usage) -> None:
    rates = price.rates(usage.prompt_tokens)
    _charge(hold, rates.cost_nano(usage), tokens=asdict(usage), rates=rates.model_dump(mode="json"))


def settle_at_hold(hold: Hold) -> None:
    _charge(hold, hold.amount_nano, estimated=True)


@transaction.atomic
def release(hold: Hold) -> None:
    """For a call that the provider refused or never received: no charge, and no turn."""
    if _take(hold):
        Grant.objects.filter(pk=hold.grant_id).update(turns=F("turns") - 1)


def renew(hold_ids: Iterable[int]) -> None:
    Hold.objects.filter(pk__in=hold_ids).update(expires_at=timezone.now() + HOLD_LIFE)


def settle_abandoned() -> None:
    for hold in Hold.objects.filter(expires_at__lt=timezone.now()).select_related("grant"):
        settle_at_hold(hold)


@transaction.atomic
def _charge(hold: Hold, cost_nano: int, *, estimated: bool = False, **details: object) -> None:
    if not _take(hold):
        return
    entry = LedgerEntry.objects.create(
        team_id=hold.team_id,
        grant_id=hold.grant_id,
        model=hold.model,
        day=hold.day,
        cost_nano=cost_nano,
        held_nano=hold.amount_nano,
        estimated=estimated,
        **details,
    )
    spent = F("spent_nano") + cost_nano
    Account.objects.filter(pk=hold.grant.account_id).update(spent_nano=spent, turns=F("turns") + 1)
    if not DaySpend.objects.filter(team_id=hold.team_id, day=hold.day).update(spent_nano=spent):
        DaySpend.objects.create(team_id=hold.team_id, day=hold.day, spent_nano=cost_nano)
    if entry.over_hold:
        logger.warning("Ledger entry %s: the provider reported more than the call's worst case.", entry.pk)


def _take(hold: Hold) -> bool:
    """True for exactly one of those who try to close this hold."""
    lock_budget(hold.team_id)
    return Hold.objects.filter(pk=hold.pk).delete()[0] == 1


def _caps(budget: Budget, account_id: int, day: date) -> list[_Cap]:
    account = Account.objects.get(pk=account_id)
    today, month = Q(day=day), Q(day__gte=day.replace(day=1))
    spent = DaySpend.objects.filter(month, team_id=budget.team_id).aggregate(
        today=Sum("spent_nano", filter=today, default=0), month=Sum("spent_nano", default=0)
    )
    held = Hold.objects.filter(team_id=budget.team_id).aggregate(
        run=Sum("amount_nano", filter=Q(grant__account_id=account_id), default=0),
        today=Sum("amount_nano", filter=today, default=0),
        month=Sum("amount_nano", filter=month, default=0),
    )
    retry = "Its work is kept: retry with a higher cap to go on from here."
    wait = "The run goes on when the cap is raised, or {}."
    return [
        _Cap(Code.RUN_BUDGET, "This run's", account.cap_nano(budget), account.spent_nano, held["run"], retry),
        _Cap(
            Code.MONTHLY_CAP,
            "The team's monthly",
            budget.monthly_nano,
            spent["month"],
            held["month"],
            wait.format("next month"),
        ),
        _Cap(
            Code.DAILY_CAP,
            "The team's daily",
            budget.daily_nano,
            spent["today"],
            held["today"],
            wait.format("at midnight"),
        ),
    ]


def _over(cap: _Cap, call: WorstCase) -> CallRefused:
    return CallRefused(
        cap.code,
        f"{cap.name} cap of {display_usd(cap.cap_nano)} does not cover the next model call: "
        f"{display_usd(max(cap.left_nano, 0))} is left, and the call could cost "
        f"{display_usd(call.cost_nano(call.min_output_tokens))}. {cap.next_step}",
    )
