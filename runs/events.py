"""A run's numbered events."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from asgiref.sync import async_to_sync
from channels.layers import get_channel_layer
from django.db import transaction

from agents.text import printable
from runs.models import Event, Run

WAKE_GROUP = "run-events"


@contextmanager
def locked(run_id: int) -> Iterator[Run]:
    """The run as it is now, for one writer at a time. What the block changes on it is saved."""
    with transaction.atomic():
        run = Run.objects.select_for_update(no_key=True).get(pk=run_id)
        before = dict(vars(run))
        yield run
        fields = (field.attname for field in Run._meta.concrete_fields)
        run.save(update_fields=[name for name in fields if getattr(run, name) != before[name]])
        if run.last_seq != before["last_seq"]:
            transaction.on_commit(_wake_watchers, robust=True)


def emit(run: Run, event_type: str, /, **data: Any) -> None:
    """Only inside `locked`, which is what keeps the numbers free of gaps."""
    run.last_seq += 1
    Event.objects.create(run=run, seq=run.last_seq, type=event_type, data=storable(data))


def as_json(event: Event) -> dict[str, Any]:
    return {"seq": event.seq, "type": event.type, "at": event.at.isoformat(), "data": event.data}


def storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {printable(key): storable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [storable(item) for item in value]
    return printable(value) if isinstance(value, str) else value


def _wake_watchers() -> None:
    if layer := get_channel_layer():
        async_to_sync(layer.group_send)(WAKE_GROUP, {"type": "wake"})
