"""Keeps each day's totals in step with the ledger."""

from collections.abc import Iterator
from typing import Any

from django.db import connection

from billing.models import Dimension, LedgerEntry
from billing.prices import Rates, Usage

_COUNTS = ("calls", "estimated_calls", "over_hold_calls")
_AMOUNTS = ("cost_nano", "prompt_tokens", "cache_read_tokens", "cache_saved_nano")
SUMS = (*_COUNTS, *_AMOUNTS)
_COLUMNS = ("team_id", "day", "daily_cap_nano", "dimension", "name", *SUMS)
_ROW = f"({', '.join(['%s'] * len(_COLUMNS))})"
_UPSERT = f"""
    INSERT INTO billing_daytotal AS total ({", ".join(_COLUMNS)}) VALUES {{rows}}
    ON CONFLICT (team_id, dimension, day, name) DO UPDATE SET
        {", ".join(f"{column} = total.{column} + excluded.{column}" for column in SUMS)},
        daily_cap_nano = CASE WHEN excluded.daily_cap_nano > total.daily_cap_nano
                              THEN excluded.daily_cap_nano ELSE total.daily_cap_nano END
"""


def add(entry: LedgerEntry, rates: Rates, usage: Usage, daily_cap_nano: int) -> None:
    measured = Usage() if entry.estimated else usage
    counts = (1, int(entry.estimated), int(entry.over_hold))
    amounts = (entry.cost_nano, measured.prompt_tokens, measured.cache_read, rates.saved_by_cache_nano(measured))
    same = (entry.team_id, entry.day.isoformat(), daily_cap_nano)
    rows: list[tuple[Any, ...]] = [
        # Shares that add up to the whole, to the nano-dollar.
        (*same, dimension.value, name, *counts, *((amount + position) // len(names) for amount in amounts))
        for dimension, names in _names(entry)
        for position, name in enumerate(names)
    ]
    with connection.cursor() as cursor:
        cursor.execute(_UPSERT.format(rows=", ".join([_ROW] * len(rows))), [value for row in rows for value in row])


def _names(entry: LedgerEntry) -> Iterator[tuple[Dimension, list[str]]]:
    grant = entry.grant
    yield Dimension.TEAM, [""]
    yield Dimension.PERSON, [str(grant.payer_id)]
    yield Dimension.REPOSITORY, sorted(set(grant.repositories)) or [""]
    yield Dimension.MODEL, [entry.model]
    yield Dimension.STAGE, [grant.stage]
    yield Dimension.KEY, ["personal" if entry.personal_key else "team"]
