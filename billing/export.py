"""The ledger as CSV, one row to a call."""

from collections.abc import Iterator

from django.http import StreamingHttpResponse

from billing import usage
from billing.models import LedgerEntry
from billing.money import exact_usd
from billing.prices import Usage
from billing.usage import Period
from controlplane import spreadsheets
from controlplane.teams.models import Team

BATCH = 1000
_HEADER = [
    *("id", "day", "time_utc", "run", "person", "repositories", "stage", "model", "key"),
    *("cost_usd", "held_usd", "estimated", "over_hold"),
    *(f"{kind}_tokens" for kind in Usage._fields),
    *(f"{kind}_usd_per_mtok" for kind in Usage._fields),
]


def csv_response(team: Team, period: Period) -> StreamingHttpResponse:
    name = f"shiftboss-usage-{period.since}-to-{period.until}.csv"
    return spreadsheets.csv_response(name, _HEADER, _batches(team, period))


def _batches(team: Team, period: Period) -> Iterator[list[list[object]]]:
    for day in period.days:
        for batch in spreadsheets.in_batches(usage.entries(team, Period(day, day)), BATCH):
            yield [_row(entry) for entry in batch]


def _row(entry: LedgerEntry) -> list[object]:
    grant = entry.grant
    texts = (grant.payer.email, " ".join(grant.repositories), grant.stage, entry.model)
    return [
        *(entry.pk, entry.day, f"{entry.at:%Y-%m-%d %H:%M:%S}", grant.run_id),
        *map(spreadsheets.as_text, texts),
        "personal" if entry.personal_key else "team",
        *(exact_usd(entry.cost_nano), exact_usd(entry.held_nano), entry.estimated, entry.over_hold),
        *(entry.tokens[kind] for kind in Usage._fields),
        *(entry.rates[kind] for kind in Usage._fields),
    ]
