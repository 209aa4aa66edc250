from django.db import models

from controlplane.teams.models import Team, User
from runs.models.runs import Run


class ApprovalQuerySet(models.QuerySet["Approval"]):
    def of(self, team: Team) -> "ApprovalQuerySet":
        return self.filter(run__team=team).select_related("run__requester", "decided_by").order_by("id")

    def pending(self, team: Team) -> "ApprovalQuerySet":
        return self.of(team).filter(status=Approval.Status.PENDING)


class Approval(models.Model):
    class Kind(models.TextChoices):
        PLAN = "plan"
        ACTION = "action"

    class Status(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        REJECTED = "rejected"
        CHANGES_REQUESTED = "changes_requested"
        # The run was cancelled first. A retry asks again.
        WITHDRAWN = "withdrawn"

    run = models.ForeignKey(Run, models.CASCADE, related_name="approvals")
    # Names the one step of the run that the decision is about.
    key = models.CharField(max_length=500)
    kind = models.CharField(max_length=10, choices=Kind)
    summary = models.TextField()
    details = models.JSONField(default=dict)
    needs_admin = models.BooleanField(default=False)
    status = models.CharField(max_length=20, choices=Status, default=Status.PENDING, db_index=True)
    decided_by = models.ForeignKey(User, models.PROTECT, null=True)
    comment = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    decided_at = models.DateTimeField(null=True)

    objects = ApprovalQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["run", "key"], condition=~models.Q(status="withdrawn"), name="one_approval_per_step"
            )
        ]
