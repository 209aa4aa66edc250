from django.db import models
from django.utils import timezone

from billing.money import NANO_PER_USD
from controlplane.teams.models import Team, User

DEFAULT_STAGE_TURNS = {"plan": 40, "implement": 100, "review": 25, "test": 40, "lint": 20, "answer": 40}


class Budget(models.Model):
    """A team's limits. Its row is also the lock under which the team's money moves."""

    team = models.OneToOneField(Team, models.CASCADE, primary_key=True)
    daily_nano = models.BigIntegerField(default=25 * NANO_PER_USD)
    monthly_nano = models.BigIntegerField(default=250 * NANO_PER_USD)
    run_nano = models.BigIntegerField(default=5 * NANO_PER_USD)
    concurrent_runs = models.PositiveIntegerField(default=4)
    # Only the stages that differ from DEFAULT_STAGE_TURNS.
    turn_overrides = models.JSONField(default=dict)
    changed_at = models.DateTimeField(default=timezone.now)

    @property
    def stage_turns(self) -> dict[str, int]:
        return {**DEFAULT_STAGE_TURNS, **self.turn_overrides}


class Account(models.Model):
    """What one run has spent, across its attempts and together with its children."""

    team = models.ForeignKey(Team, models.CASCADE)
    # Null follows the team's per-run cap, so that a change of that cap reaches live runs.
    own_cap_nano = models.BigIntegerField(null=True)
    spent_nano = models.BigIntegerField(default=0)
    turns = models.PositiveIntegerField(default=0)

    def cap_nano(self, budget: Budget) -> int:
        return budget.run_nano if self.own_cap_nano is None else self.own_cap_nano


class Grant(models.Model):
    """The right to call a model through the gateway, for one stage of one run."""

    digest = models.CharField(max_length=64, unique=True)
    team = models.ForeignKey(Team, models.CASCADE)
    payer = models.ForeignKey(User, models.PROTECT)
    account = models.ForeignKey(Account, models.CASCADE, related_name="grants")
    run_id = models.BigIntegerField(null=True, db_index=True)
    stage = models.CharField(max_length=20)
    turn_limit = models.PositiveIntegerField()
    # Grants of one account and stage that share a scope also share their turn limit.
    turn_scope = models.CharField(max_length=50)
    turns = models.PositiveIntegerField(default=0)
    # Null once revoked.
    expires_at = models.DateTimeField(null=True)


class Hold(models.Model):
    """The worst case of a call in flight. It is deleted when the call is settled."""

    team = models.ForeignKey(Team, models.CASCADE)
    grant = models.ForeignKey(Grant, models.PROTECT)
    model = models.CharField(max_length=200)
    day = models.DateField()
    amount_nano = models.BigIntegerField()
    expires_at = models.DateTimeField()


class DaySpend(models.Model):
    """The ledger's sum for a day, so that reserving never reads the ledger."""

    team = models.ForeignKey(Team, models.CASCADE)
    day = models.DateField()
    spent_nano = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "day"], name="one_spend_row_per_day")]


class LedgerEntry(models.Model):
    """One model call. Never changed or deleted."""

    team = models.ForeignKey(Team, models.PROTECT)
    grant = models.ForeignKey(Grant, models.PROTECT)
    model = models.CharField(max_length=200)
    day = models.DateField()
    cost_nano = models.BigIntegerField()
    held_nano = models.BigIntegerField()
    # The provider's usage never arrived, so the call is charged at its hold.
    estimated = models.BooleanField()
    # Both are keyed by the fields of prices.Usage; rates are dollars per million tokens.
    tokens = models.JSONField(default=dict)
    rates = models.JSONField(default=dict)
    at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [models.Index(fields=["team", "day"])]

    @property
    def over_hold(self) -> bool:
        return self.cost_nano > self.held_nano
