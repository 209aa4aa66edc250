"""The audit log's entries about money, in words."""

from collections.abc import Iterator
from typing import Any

from controlplane.teams.models import AuditEntry, Team

_SHOWN = 15
_NAMES = {
    "daily_usd": "daily cap",
    "monthly_usd": "monthly cap",
    "person_daily_usd": "daily cap per person",
    "run_usd": "per-run cap",
    "concurrent_runs": "runs at once",
    "run_minutes": "minutes per attempt",
}
_GROUPS = {"": "{}", "raised_today": "{} for today", "stage_turns": "{} turns", "models": "{} model"}


def recent_changes(team: Team) -> list[tuple[AuditEntry, list[str]]]:
    entries = AuditEntry.objects.filter(team=team, action__in=("budget.changed", "price.set", "price.removed"))
    return [(entry, list(_lines(entry))) for entry in entries.select_related("actor").order_by("-id")[:_SHOWN]]


def _lines(entry: AuditEntry) -> Iterator[str]:
    details = entry.details
    if entry.action.startswith("price."):
        yield f"Price of {details['model']}: {_price(details['before'])} → {_price(details.get('after'))}"
    for setting, (before, after) in details.get("changes", {}).items():
        group, _, name = setting.rpartition(".")
        if name == "paused":
            yield "Paused the team" if after else "Resumed the team"
        else:
            label = _GROUPS[group].format(_NAMES.get(name, name.replace("_", " "))).capitalize()
            yield f"{label}: {_shown(setting, before)} → {_shown(setting, after)}"


def _price(sheet: dict[str, Any] | None) -> str:
    return f"${sheet['input']} in, ${sheet['output']} out" if sheet else "none of the team's own"


def _shown(setting: str, value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(value) or "all"
    if value is None:
        return "default" if setting.startswith("models.") else "none"
    return f"${value}" if setting.endswith("_usd") else str(value)
