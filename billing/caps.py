"""Where each cap stands: its amount, and what is spent and held against it."""

import math
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from billing import sql
from billing.models import Account, Budget
from billing.money import MAX_USD, NANO_PER_USD, display_usd
from billing.refusals import Code
from controlplane.teams.models import Team

WARNING_PERCENT = 80


@dataclass(frozen=True)
class Kind:
    code: Code
    # Its field of Budget, without `_nano`, which is also its name in the API, without `_usd`.
    setting: str
    label: str
    title: str
    next_step: str


_CONTINUE = "Its work is kept: continue with a higher cap to go on from here."
_WAIT = "The run goes on when the cap is raised, or {}."
RUN = Kind(Code.RUN_BUDGET, "run", "This run", "this run's cap", _CONTINUE)
MONTHLY = Kind(Code.MONTHLY_CAP, "monthly", "This month", "the team's monthly cap", _WAIT.format("next month"))
DAILY = Kind(Code.DAILY_CAP, "daily", "Today", "the team's daily cap", _WAIT.format("at midnight"))
PERSON = Kind(Code.PERSON_CAP, "person_daily", "You, today", "the daily cap per person", DAILY.next_step)
# Those that a run waits at, by the reason that it then has.
TEAM_KINDS: dict[str, Kind] = {kind.code.value: kind for kind in (MONTHLY, DAILY, PERSON)}


@dataclass(frozen=True)
class Cap:
    kind: Kind
    cap_nano: int
    spent_nano: int
    held_nano: int

    @property
    def left_nano(self) -> int:
        return max(self.cap_nano - self.spent_nano, 0)

    @property
    def is_near(self) -> bool:
        return is_near(self.spent_nano, self.cap_nano)

    @property
    def suggested_nano(self) -> int:
        """What to offer someone who wants to raise it: half as much again, in whole dollars."""
        dollars = math.ceil(max(self.cap_nano, self.spent_nano, 1) * 1.5 / NANO_PER_USD)
        return min(dollars, MAX_USD) * NANO_PER_USD

    @property
    def name(self) -> str:
        return f"{self.kind.title} of {display_usd(self.cap_nano)}"


_STANDING = """
    SELECT * FROM (
        SELECT SUM(cost_nano) FILTER (WHERE day >= %(month)s) AS of_month,
               SUM(cost_nano) FILTER (WHERE day = %(day)s) AS of_day
        FROM billing_daytotal WHERE team_id = %(team)s AND dimension = 'team' AND day >= %(month)s
    ) AS team_spent, (
        SELECT SUM(cost_nano) AS of_person
        FROM billing_daytotal WHERE team_id = %(team)s AND dimension = 'person' AND day = %(day)s AND name = %(name)s
    ) AS person_spent, (
        SELECT SUM(held_nano) FILTER (WHERE day >= %(month)s) AS of_month,
               SUM(held_nano) FILTER (WHERE day = %(day)s) AS of_day,
               SUM(held_nano) FILTER (WHERE day = %(day)s AND payer_id = %(payer)s) AS of_person,
               SUM(held_nano) FILTER (WHERE account_id = %(account)s) AS of_run
        FROM billing_hold CROSS JOIN billing_grant
        WHERE billing_grant.id = billing_hold.grant_id AND billing_hold.team_id = %(team)s
    ) AS held
"""
_ACCOUNT = "SELECT own_cap_nano, above_team_cap, spent_nano FROM billing_account WHERE id = %(account)s"


def standing(budget: Budget, payer_id: int, account_id: int | None = None, day: date | None = None) -> list[Cap]:
    """The caps that bind this person, and this account if one is given. Those that last longest come first."""
    day = day or budget.team.today()
    whose = {"team": budget.pk, "payer": payer_id, "name": str(payer_id), "account": account_id or 0}
    sums = [int(total or 0) for total in sql.row(_STANDING, day=day, month=day.replace(day=1), **whose)]
    spent, held, held_by_run = sums[:3], sums[3:6], sums[6]
    caps = []
    if account_id:
        own_cap_nano, above_team_cap, spent_nano = sql.row(_ACCOUNT, account=account_id)
        account = Account(own_cap_nano=own_cap_nano, above_team_cap=above_team_cap)
        caps.append(Cap(RUN, account.cap_nano(budget), spent_nano, held_by_run))
    for kind, spent_nano, held_nano in zip((MONTHLY, DAILY, PERSON), spent, held, strict=True):
        if (cap_nano := cap_on(day, budget, kind)) is not None:
            caps.append(Cap(kind, cap_nano, spent_nano, held_nano))
    return caps


def is_near(spent_nano: int, cap_nano: int) -> bool:
    return spent_nano * 100 >= cap_nano * WARNING_PERCENT


def one(budget: Budget, payer_id: int, kind: Kind) -> Cap | None:
    return next((cap for cap in standing(budget, payer_id) if cap.kind is kind), None)


def most_today_and_tomorrow(budget: Budget, binding: list[Cap]) -> tuple[int, int]:
    """What the team can still spend by midnight, and by the midnight after: a night of work spans both days."""
    monthly, daily = (cap for cap in binding if cap.kind in (MONTHLY, DAILY))
    today_nano, room_nano = min(monthly.left_nano, daily.left_nano), budget.monthly_nano
    if (budget.team.today() + timedelta(days=1)).day != 1:
        room_nano = max(room_nano - monthly.spent_nano - today_nano, 0)
    return today_nano, today_nano + min(budget.daily_nano, room_nano)


def cap_on(day: date, budget: Budget, kind: Kind) -> int | None:
    raised = budget.raised_caps if budget.raised_on == day else {}
    cap_nano: int | None = raised.get(kind.setting, getattr(budget, f"{kind.setting}_nano"))
    return cap_nano


def starts_anew_at(team: Team, kind: Kind, after: datetime | None = None) -> datetime:
    """The first start of a day or month after this moment, or after now."""
    today = team.date_of(after) if after else team.today()
    day = (today.replace(day=1) + timedelta(days=31)).replace(day=1) if kind is MONTHLY else today + timedelta(days=1)
    return team.start_of(day)
