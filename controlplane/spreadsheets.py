"""CSV downloads of any size, in which text stays text when a spreadsheet opens them."""

import csv
import io
import re
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import TypeVar

from asgiref.sync import sync_to_async
from django.db.models import Model, QuerySet
from django.http import StreamingHttpResponse

Rows = Iterable[Iterable[object]]
M = TypeVar("M", bound=Model)

# Also after `;`, a tab or a line end, where a spreadsheet set for another separator begins a new cell.
_FORMULA_START = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])""")


def as_text(cell: str) -> str:
    return _FORMULA_START.sub(r"\1'", cell)


def in_batches(rows: QuerySet[M], size: int) -> Iterator[list[M]]:
    """In order of id. A query for each batch, so that no cursor stays open while a slow client reads."""
    after_id = 0
    while batch := list(rows.filter(pk__gt=after_id).order_by("pk")[:size]):
        yield batch
        after_id = batch[-1].pk


def csv_response(file_name: str, header: Iterable[str], batches: Iterator[Rows]) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        _chunks(header, batches),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="{file_name}"'},
    )


async def _chunks(header: Iterable[str], batches: Iterator[Rows]) -> AsyncIterator[bytes]:
    """Asynchronous, since Django would gather any other iterator in memory before sending it."""
    # Without the byte order mark, Excel reads the file in a legacy encoding.
    yield _as_csv([header]).encode("utf-8-sig")
    texts = map(_as_csv, batches)
    while (text := await sync_to_async(lambda: next(texts, None))()) is not None:
        yield text.encode()


def _as_csv(rows: Rows) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()
