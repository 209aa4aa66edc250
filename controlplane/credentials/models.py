from django.db import models

from controlplane.teams.models import Membership, Team, User


class Secret(models.Model):
    """A value encrypted under a data key of its own, which is in turn wrapped by the master key."""

    team = models.ForeignKey(Team, models.CASCADE)
    person = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    master_key_id = models.CharField(max_length=300)
    wrapped_key = models.BinaryField()
    ciphertext = models.BinaryField()

    @property
    def owner(self) -> str:
        """What the encryption is bound to."""
        return f"team:{self.team_id}" + (f"/person:{self.person_id}" if self.person_id else "")


class Provider(models.TextChoices):
    ANTHROPIC = "anthropic", "Anthropic"
    OPENAI = "openai", "OpenAI"


PROVIDER_URLS: dict[str, str] = {
    Provider.ANTHROPIC: "https://api.anthropic.com",
    Provider.OPENAI: "https://api.openai.com",
}


class ModelKeys(models.Manager["ModelKey"]):
    def seen_by(self, member: Membership) -> models.QuerySet["ModelKey"]:
        keys = self.filter(team=member.team).select_related("owner", "added_by").order_by("id")
        return keys if member.can_administer else keys.filter(models.Q(owner=None) | models.Q(owner=member.user))


class ModelKey(models.Model):
    team = models.ForeignKey(Team, models.CASCADE, related_name="model_keys")
    provider = models.CharField(max_length=20, choices=Provider)
    # Set on a personal key, which pays for this person's runs in place of the team's.
    owner = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    secret = models.OneToOneField(Secret, models.CASCADE)
    base_url = models.CharField(max_length=500, blank=True)
    # The operator typed the base URL, so the address rule does not apply to it.
    may_be_private = models.BooleanField(default=False)
    last_four = models.CharField(max_length=4, blank=True)
    # Why the provider refused it. Empty again after a call that works.
    problem = models.TextField(blank=True)
    # Set where the refusal may be of this model alone, so that only a call to it shows that the key works.
    problem_model = models.TextField(blank=True)
    added_by = models.ForeignKey(User, models.PROTECT)
    created_at = models.DateTimeField(auto_now_add=True)
    rotated_at = models.DateTimeField(null=True)
    # To the minute.
    last_used_at = models.DateTimeField(null=True)

    objects = ModelKeys()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["team", "provider", "owner"], name="one_own_key_per_provider"),
            models.UniqueConstraint(
                fields=["team", "provider"], condition=models.Q(owner=None), name="one_team_key_per_provider"
            ),
        ]

    @property
    def is_personal(self) -> bool:
        return self.owner_id is not None


class RegistryKind(models.TextChoices):
    PIP = "pip", "pip"
    NPM = "npm", "npm"
    OTHER = "other", "Other"


class Registry(models.Model):
    """A private package registry, whose token is added to requests outside the sandbox."""

    class Scheme(models.TextChoices):
        BEARER = "Bearer"
        BASIC = "Basic"

    team = models.ForeignKey(Team, models.CASCADE, related_name="registries")
    kind = models.CharField(max_length=10, choices=RegistryKind)
    url = models.CharField(max_length=500)
    # The operator typed the URL, so the address rule does not apply to it.
    may_be_private = models.BooleanField(default=False)
    scheme = models.CharField(max_length=10, choices=Scheme)
    # A token for Bearer, user:password for Basic.
    secret = models.OneToOneField(Secret, models.CASCADE)
    last_four = models.CharField(max_length=4, blank=True)
    added_by = models.ForeignKey(User, models.PROTECT)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "url"], name="one_token_per_registry")]
