"""What a team has spent in a period, read from the day totals."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Self

from django.db.models import Count, F, Min, QuerySet, Sum

from billing import caps, totals
from billing.models import Budget, DayTotal, Dimension, Hold, LedgerEntry
from controlplane.errors import Invalid
from controlplane.teams.models import Team, User

DEFAULT_DAYS = 30
MAX_DAYS = 366
_EARLIEST, _LATEST = date(2000, 1, 1), date(2999, 12, 31)


@dataclass(frozen=True)
class Period:
    """The team's own dates. Both are included."""

    since: date
    until: date

    @classmethod
    def of(cls, team: Team, since: date | None = None, until: date | None = None) -> Self:
        until = until or team.today()
        if not all(_EARLIEST <= day <= _LATEST for day in (since or until, until)):
            raise Invalid(f"A date must be in the years {_EARLIEST.year} to {_LATEST.year}.")
        since = since or until - timedelta(days=DEFAULT_DAYS - 1)
        if since > until:
            raise Invalid(f"The period starts on {since}, which is after its end on {until}.")
        if (until - since).days >= MAX_DAYS:
            raise Invalid(f"A period has at most {MAX_DAYS} days. Ask for one year at a time.")
        return cls(since, until)

    @property
    def days(self) -> list[date]:
        return [self.since + timedelta(days=offset) for offset in range((self.until - self.since).days + 1)]


@dataclass(frozen=True)
class Total:
    name: str = ""
    calls: int = 0
    estimated_calls: int = 0
    over_hold_calls: int = 0
    cost_nano: int = 0
    prompt_tokens: int = 0
    cache_read_tokens: int = 0
    cache_saved_nano: int = 0

    @property
    def cache_hit_rate(self) -> float | None:
        """The share of prompt tokens that were read from the cache."""
        return self.cache_read_tokens / self.prompt_tokens if self.prompt_tokens else None


@dataclass(frozen=True)
class Day:
    day: date
    cost_nano: int
    cap_nano: int


@dataclass(frozen=True)
class Report:
    period: Period
    total: Total
    days: list[Day]
    # By dimension, dearest first.
    breakdowns: dict[str, list[Total]]


def report(budget: Budget, period: Period) -> Report:
    rows = DayTotal.objects.filter(team_id=budget.pk, day__range=(period.since, period.until))
    # Naming every dimension lets the database seek to the period in each.
    grouped = rows.filter(dimension__in=Dimension.values).values_list("dimension", "name")
    sums = list(grouped.annotate(*(Sum(column) for column in totals.SUMS)))
    people = [int(name) for dimension, name, *_ in sums if dimension == Dimension.PERSON]
    emails = {str(pk): email for pk, email in User.objects.filter(pk__in=people).values_list("id", "email")}
    found = defaultdict(list)
    for dimension, name, *values in sums:
        shown = emails[name] if dimension == Dimension.PERSON else name
        found[dimension].append(Total(shown, **dict(zip(totals.SUMS, values, strict=True))))
    breakdowns = {by: sorted(found[by], key=lambda row: (-row.cost_nano, row.name)) for by in Dimension.values}
    whole = breakdowns.pop(Dimension.TEAM) or [Total()]
    return Report(period, whole[0], _days(budget, period, rows), breakdowns)


def open_holds(team: Team) -> QuerySet[Hold]:
    return Hold.objects.filter(team=team).select_related("grant__payer").order_by("id")


def entries(team: Team, period: Period) -> QuerySet[LedgerEntry]:
    in_period = LedgerEntry.objects.filter(team=team, day__range=(period.since, period.until))
    return in_period.select_related("grant__payer").order_by("day", "id")


def entries_of_account(account_id: int) -> QuerySet[LedgerEntry]:
    return LedgerEntry.objects.filter(grant__account_id=account_id).select_related("grant__payer").order_by("id")


def last_were_estimated(account_id: int, turn_scope: str, calls: int) -> bool:
    newest = entries_of_account(account_id).filter(grant__turn_scope=turn_scope).reverse()
    return list(newest.values_list("estimated", flat=True)[:calls]) == [True] * calls


def by_stage_and_model(account_id: int) -> list[Any]:
    """Rows of `stage`, `model`, `calls` and `nano`, in the order in which they began."""
    grouped = LedgerEntry.objects.filter(grant__account_id=account_id).values("model", stage=F("grant__stage"))
    return list(grouped.annotate(calls=Count("id"), nano=Sum("cost_nano"), first=Min("id")).order_by("first"))


def _days(budget: Budget, period: Period, rows: QuerySet[DayTotal]) -> list[Day]:
    """A past day shows the cap that it was spent under; any other day, the cap as it is now."""
    today = budget.team.today()
    spent = {row.day: row for row in rows.filter(dimension=Dimension.TEAM)}
    days = []
    for day in period.days:
        row = spent.get(day)
        cap_nano = row.daily_cap_nano if row and day < today else caps.cap_on(day, budget, caps.DAILY)
        days.append(Day(day, row.cost_nano if row else 0, cap_nano or 0))
    return days
