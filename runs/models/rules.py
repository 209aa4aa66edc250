from django.db import models

from agents.policy.custom import MAX_PATTERN_CHARACTERS, CustomRule, Effect
from agents.policy.tiers import Kind
from controlplane.teams.models import Team, User
from runs.models.repositories import Repository


class RuleQuerySet(models.QuerySet["Rule"]):
    def of(self, team: Team) -> "RuleQuerySet":
        current = self.filter(team=team).exclude(repository__removed=True)
        return current.select_related("repository", "added_by").order_by("id")


class Rule(models.Model):
    """A team's own word on a command, a path, a host or a tool."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="+")
    # Without one, it holds for all of the team's.
    repository = models.ForeignKey(Repository, models.CASCADE, null=True, related_name="+")
    effect = models.CharField(max_length=10)
    kind = models.CharField(max_length=10)
    pattern = models.CharField(max_length=MAX_PATTERN_CHARACTERS)
    reason = models.TextField()
    needs_second_person = models.BooleanField(default=False)
    # Examples that it must and must not match, checked when it is saved.
    matches = models.JSONField(default=list)
    ignores = models.JSONField(default=list)
    added_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    objects = RuleQuerySet.as_manager()

    def for_policy(self) -> CustomRule:
        return CustomRule(
            Effect(self.effect),
            Kind(self.kind),
            self.pattern,
            self.reason,
            repository=self.repository.name if self.repository else "",
            needs_second_person=self.needs_second_person,
        )


class ApprovalSettings(models.Model):
    team = models.OneToOneField(Team, models.CASCADE, primary_key=True, related_name="+")
    expiry_hours = models.PositiveIntegerField(default=72)
    # For every action. A rule can ask the same for its own.
    needs_second_person = models.BooleanField(default=False)

    @classmethod
    def of(cls, team_id: int) -> "ApprovalSettings":
        return cls.objects.filter(team_id=team_id).first() or cls(team_id=team_id)
