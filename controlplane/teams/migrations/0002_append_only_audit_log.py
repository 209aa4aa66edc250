"""The database itself refuses to change or delete an audit entry."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

_REFUSAL = "'The audit log is append-only.'"
_ABORT = f"BEGIN SELECT RAISE(ABORT, {_REFUSAL}); END"
_ADD = {
    "sqlite": [
        f"CREATE TRIGGER audit_no_update BEFORE UPDATE ON teams_auditentry {_ABORT}",
        f"CREATE TRIGGER audit_no_delete BEFORE DELETE ON teams_auditentry {_ABORT}",
        # INSERT OR REPLACE deletes a row without firing the trigger above.
        "CREATE TRIGGER audit_no_replace BEFORE INSERT ON teams_auditentry "
        f"WHEN EXISTS (SELECT 1 FROM teams_auditentry WHERE id = NEW.id AND id > 0) {_ABORT}",
    ],
    "postgresql": [
        "CREATE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS "
        f"$$ BEGIN RAISE EXCEPTION {_REFUSAL} USING ERRCODE = 'restrict_violation'; END $$",
        "CREATE TRIGGER audit_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON teams_auditentry "
        "FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse()",
    ],
}
_DROP = {
    "sqlite": [f"DROP TRIGGER audit_no_{verb}" for verb in ("update", "delete", "replace")],
    "postgresql": ["DROP FUNCTION audit_refuse() CASCADE"],
}


def add_triggers(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in _ADD[editor.connection.vendor]:
        editor.execute(statement)


def drop_triggers(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in _DROP[editor.connection.vendor]:
        editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("teams", "0001_initial")]

    operations = [migrations.RunPython(add_triggers, drop_triggers)]
