"""Plain SQL, for the statements that every model call makes.

The ORM takes several times as long to build one of them as the database takes to run it.
All of them run unchanged on SQLite and PostgreSQL.
"""

import json
from datetime import datetime
from typing import Any

from django.db import connection
from django.db.models import Model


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


def insert(new: Model) -> None:
    """As `save` does for a new row whose fields are all set."""
    values = {
        field.attname: getattr(new, field.attname) for field in new._meta.concrete_fields if not field.primary_key
    }
    for column, value in values.items():
        if isinstance(value, dict):
            values[column] = json.dumps(value)
        elif isinstance(value, datetime):
            values[column] = moment(value)
    places = ", ".join(f"%({column})s" for column in values)
    (new.pk,) = row(f"INSERT INTO {new._meta.db_table} ({', '.join(values)}) VALUES ({places}) RETURNING id", **values)


def moment(when: datetime) -> Any:
    """As the ORM stores it."""
    return connection.ops.adapt_datetimefield_value(when)


def for_update() -> str:
    """Empty on SQLite, where a transaction locks the whole database."""
    return "FOR UPDATE" if connection.features.has_select_for_update else ""
