"""What a team has spent."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Count, F, Q, Sum

from billing.budgets import budget_of
from billing.models import DaySpend, Hold, LedgerEntry
from controlplane.teams.models import Team

_BREAKDOWNS = {"model": "model", "stage": "grant__stage", "person": "grant__payer__email"}


@dataclass(frozen=True)
class Spend:
    spent_nano: int
    cap_nano: int


def spend_today(team: Team) -> Spend:
    return Spend(_spent(team, Q(day=team.today())), budget_of(team.pk).daily_nano)


def spend_this_month(team: Team) -> Spend:
    return Spend(_spent(team, Q(day__gte=team.today().replace(day=1))), budget_of(team.pk).monthly_nano)


def held_nano(team: Team) -> int:
    held: int = Hold.objects.filter(team=team).aggregate(held=Sum("amount_nano", default=0))["held"]
    return held


def breakdowns_today(team: Team) -> dict[str, list[Any]]:
    """Rows of `name`, `nano`, `calls` and `estimated_calls`, dearest first, by model, stage and person."""
    entries = LedgerEntry.objects.filter(team=team, day=team.today())
    return {
        by: list(
            entries.values(name=F(field))
            .annotate(nano=Sum("cost_nano"), calls=Count("id"), estimated_calls=Count("id", filter=Q(estimated=True)))
            .order_by("-nano")
        )
        for by, field in _BREAKDOWNS.items()
    }


def _spent(team: Team, days: Q) -> int:
    spent: int = DaySpend.objects.filter(days, team=team).aggregate(spent=Sum("spent_nano", default=0))["spent"]
    return spent
