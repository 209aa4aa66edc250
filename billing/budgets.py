"""Reading and locking a team's budget. `limits.py` and `team_prices.py` change it."""

from functools import lru_cache

from django.utils import timezone

from billing import sql
from billing.models import Budget, new_revision


def budget_of(team_id: int) -> Budget:
    """Shared by all who ask, until it changes: never write to it."""
    return _current(team_id, "")


def lock_budget(team_id: int) -> Budget:
    """Like `budget_of`, and serialises everything that counts against the limits until the transaction ends."""
    return _current(team_id, sql.for_update())


def budget_to_change(team_id: int) -> Budget:
    lock_budget(team_id)
    return _load(team_id)


def save_change(budget: Budget) -> None:
    budget.changed_at, budget.revision = timezone.now(), new_revision()
    budget.save()


def _current(team_id: int, lock: str) -> Budget:
    found = sql.row(f"SELECT revision FROM billing_budget WHERE team_id = %(team)s {lock}", team=team_id)
    if found is None:
        Budget.objects.get_or_create(team_id=team_id)
        return _current(team_id, lock)
    return _at_revision(team_id, found[0])


@lru_cache(maxsize=1024)
def _at_revision(team_id: int, revision: str) -> Budget:
    return _load(team_id)


def _load(team_id: int) -> Budget:
    return Budget.objects.select_related("team").get(pk=team_id)
