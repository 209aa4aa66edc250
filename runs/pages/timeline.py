"""A run's events as rows. Events that share an `id` are one row, and the newest stands for it."""

from collections.abc import Iterable

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from runs.models import Event


def render_event(event: Event) -> SafeString:
    return render_to_string("runs/event.html", {"event": event, "data": event.data})


def rows(events: Iterable[Event]) -> list[SafeString]:
    folded: dict[object, Event] = {}
    for event in events:
        row = event.data.get("id", event.seq)
        if event.type == "text" and row in folded:
            folded[row].data["text"] += event.data["text"]
        else:
            folded[row] = event
    return [render_event(event) for event in folded.values()]
