"""The ledger as CSV, one row to a call."""

import csv
import io
import re
from collections.abc import AsyncIterator, Iterable

from asgiref.sync import sync_to_async
from django.http import StreamingHttpResponse

from billing import usage
from billing.models import LedgerEntry
from billing.money import exact_usd
from billing.prices import Usage
from billing.usage import Period
from controlplane.teams.models import Team

BATCH = 1000
_HEADER = [
    *("id", "day", "time_utc", "run", "person", "repositories", "stage", "model", "key"),
    *("cost_usd", "held_usd", "estimated", "over_hold"),
    *(f"{kind}_tokens" for kind in Usage._fields),
    *(f"{kind}_usd_per_mtok" for kind in Usage._fields),
]
# Also after `;`, a tab or a line end, where a spreadsheet set for another separator begins a new cell.
_FORMULA_START = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])""")


def csv_response(team: Team, period: Period) -> StreamingHttpResponse:
    disposition = f'attachment; filename="shiftboss-usage-{period.since}-to-{period.until}.csv"'
    return StreamingHttpResponse(
        _chunks(team, period), content_type="text/csv; charset=utf-8", headers={"Content-Disposition": disposition}
    )


async def _chunks(team: Team, period: Period) -> AsyncIterator[bytes]:
    """Asynchronous, since Django would gather any other iterator in memory before sending it."""
    # Without the byte order mark, Excel reads the file in a legacy encoding.
    yield _as_csv([_HEADER]).encode("utf-8-sig")
    for day in period.days:
        after_id: int | None = 0
        while after_id is not None:
            text, after_id = await sync_to_async(_batch)(team, Period(day, day), after_id)
            yield text.encode()


def _batch(team: Team, period: Period, after_id: int) -> tuple[str, int | None]:
    batch = list(usage.entries(team, period).filter(pk__gt=after_id)[:BATCH])
    return _as_csv(map(_row, batch)), batch[-1].pk if len(batch) == BATCH else None


def _row(entry: LedgerEntry) -> list[object]:
    grant = entry.grant
    texts = (grant.payer.email, " ".join(grant.repositories), grant.stage, entry.model)
    return [
        *(entry.pk, entry.day, f"{entry.at:%Y-%m-%d %H:%M:%S}", grant.run_id),
        *(_FORMULA_START.sub(r"\1'", text) for text in texts),
        "personal" if entry.personal_key else "team",
        *(exact_usd(entry.cost_nano), exact_usd(entry.held_nano), entry.estimated, entry.over_hold),
        *(entry.tokens[kind] for kind in Usage._fields),
        *(entry.rates[kind] for kind in Usage._fields),
    ]


def _as_csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()
