"""Django's flush, which the audit log's triggers would refuse. Only the tests' settings install it."""

from django.core.management.commands import flush
from django.db import connection, transaction

from controlplane.teams.models import AuditEntry

TABLE = AuditEntry._meta.db_table


class Command(flush.Command):
    def handle(self, **options):
        with transaction.atomic(), connection.cursor() as cursor:
            if connection.vendor == "postgresql":
                lift, restore = ([f"ALTER TABLE {TABLE} {verb} TRIGGER USER"] for verb in ("DISABLE", "ENABLE"))
            else:
                cursor.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = %s", [TABLE])
                triggers = dict(cursor.fetchall())
                lift, restore = [f"DROP TRIGGER {name}" for name in triggers], triggers.values()
            for statement in lift:
                cursor.execute(statement)
            super().handle(**options)
            for statement in restore:
                cursor.execute(statement)
