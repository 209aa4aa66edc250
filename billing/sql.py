"""Plain SQL, for the statements that every model call makes.

The ORM takes ten times as long to build one of them as the database takes to run it.
All of them run unchanged on SQLite and PostgreSQL.
"""

from datetime import datetime
from typing import Any

from django.db import connection


def row(statement: str, **parameters: Any) -> Any:
    """The first row, or None."""
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return cursor.fetchone()


def run(statement: str, **parameters: Any) -> int:
    """Returns how many rows it changed."""
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)
        return int(cursor.rowcount)


def moment(when: datetime) -> Any:
    """As the ORM stores it."""
    return connection.ops.adapt_datetimefield_value(when)


def for_update() -> str:
    """Empty on SQLite, where a transaction locks the whole database."""
    return "FOR UPDATE" if connection.features.has_select_for_update else ""
