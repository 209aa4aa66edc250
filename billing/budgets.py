"""A team's limits: reading, locking and changing them."""

import zoneinfo
from collections.abc import Mapping

from django.db import transaction
from django.utils import timezone

from billing.models import DEFAULT_STAGE_TURNS, Budget
from billing.money import exact_usd, parse_usd
from controlplane.errors import Invalid
from controlplane.teams.actions import audit
from controlplane.teams.models import Membership, Role

MAX_COUNT = 10_000

Amount = str | int | float


def budget_of(team_id: int) -> Budget:
    return Budget.objects.get_or_create(team_id=team_id)[0]


def lock_budget(team_id: int) -> Budget:
    """Serialises, until the transaction ends, everything that counts against the team's limits."""
    return Budget.objects.select_for_update().get_or_create(team_id=team_id)[0]


@transaction.atomic
def set_limits(
    member: Membership,
    *,
    daily_usd: Amount | None = None,
    monthly_usd: Amount | None = None,
    run_usd: Amount | None = None,
    concurrent_runs: int | None = None,
    stage_turns: Mapping[str, int] | None = None,
    time_zone: str | None = None,
) -> Budget:
    member.require(Role.ADMIN, "change the budget")
    budget = lock_budget(member.team_id)
    if daily_usd is not None:
        budget.daily_nano = parse_usd(daily_usd, "The daily cap")
    if monthly_usd is not None:
        budget.monthly_nano = parse_usd(monthly_usd, "The monthly cap")
    if run_usd is not None:
        budget.run_nano = parse_usd(run_usd, "The per-run cap")
    if concurrent_runs is not None:
        budget.concurrent_runs = _count(concurrent_runs, "The number of concurrent runs")
    for stage, turns in (stage_turns or {}).items():
        if stage not in DEFAULT_STAGE_TURNS:
            raise Invalid(f"{stage!r} has no turn budget. These stages do: {', '.join(DEFAULT_STAGE_TURNS)}.")
        budget.turn_overrides[stage] = _count(turns, f"The turn budget of {stage}")
    if time_zone is not None:
        member.team.time_zone = _zone_name(time_zone)
        member.team.save(update_fields=["time_zone"])
    budget.changed_at = timezone.now()
    budget.save()
    audit(member, "budget.changed", **describe(budget))
    return budget


def describe(budget: Budget) -> dict[str, object]:
    return {
        "daily_usd": exact_usd(budget.daily_nano),
        "monthly_usd": exact_usd(budget.monthly_nano),
        "run_usd": exact_usd(budget.run_nano),
        "concurrent_runs": budget.concurrent_runs,
        "stage_turns": budget.stage_turns,
        "time_zone": budget.team.time_zone,
    }


def _count(value: int, what: str) -> int:
    if not 1 <= value <= MAX_COUNT:
        raise Invalid(f"{what} must be between 1 and {MAX_COUNT}.")
    return value


def _zone_name(typed: str) -> str:
    names = {name.lower(): name for name in zoneinfo.available_timezones()}
    name = names.get("_".join(typed.lower().split()))
    if name is None:
        raise Invalid(f"{typed[:64]!r} is not a time zone. Use a name such as Europe/Berlin or UTC.")
    return name
