"""The safety net. The database is the truth, so whatever a crash or a lost message left undone is found here."""

from collections.abc import Callable
from datetime import timedelta

from django.db.models import F, Q
from django.utils import timezone

from billing import ledger
from runs import transitions
from runs.events import locked
from runs.models import Run, Status
from runs.repositories.checking import close_abandoned_checks

MAX_LOST_WORKERS = 5
_RESEND_AFTER = timedelta(seconds=5)
_BATCH = 200


def sweep() -> None:
    ledger.settle_abandoned()
    _for_each(Q(status=Status.RUNNING, lease_expires_at__lt=timezone.now()), _take_from_lost_worker)
    _resend_lost_messages()
    _wake_waiting_runs()
    close_abandoned_checks()


def _take_from_lost_worker(run: Run) -> None:
    run.lost_workers += 1
    if run.lost_workers < MAX_LOST_WORKERS:
        transitions.queue(run, "Its worker stopped answering. The run goes on from its last finished step.")
    else:
        message = f"The run lost its worker {MAX_LOST_WORKERS} times in a row. Check the worker's log, then retry."
        transitions.finish(run, Status.FAILED, "error", message)


def _resend_lost_messages() -> None:
    overdue = Run.objects.filter(status=Status.QUEUED, dispatched_at__lt=timezone.now() - _RESEND_AFTER)
    run_ids = sorted(overdue.order_by("dispatched_at").values_list("id", flat=True)[:_BATCH])
    for run_id in run_ids:
        Run.objects.filter(pk=run_id).update(dispatched_at=timezone.now())
        transitions.dispatch(run_id)


def _wake_waiting_runs() -> None:
    # Compared with when the run was claimed, not parked: a change in between would otherwise be missed.
    budget_changed = Q(reason__in=("daily_cap", "monthly_cap"), team__budget__changed_at__gt=F("claimed_at"))
    key_added = Q(reason__in=("credential", "provider"), team__model_keys__created_at__gt=F("claimed_at"))
    for cause in (Q(wake_at__lte=timezone.now()), budget_changed, key_added):
        _for_each(Q(status=Status.WAITING) & cause, transitions.queue)


def _for_each(condition: Q, change: Callable[[Run], None]) -> None:
    matching = Run.objects.filter(condition)
    for run_id in matching.order_by("id").values_list("id", flat=True).distinct()[:_BATCH]:
        with locked(run_id) as run:
            if matching.filter(pk=run_id).exists():
                change(run)
