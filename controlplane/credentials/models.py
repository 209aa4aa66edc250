from django.db import models

from controlplane.teams.models import Team, User


class Secret(models.Model):
    """A value encrypted under a data key of its own, which is in turn wrapped by the master key."""

    team = models.ForeignKey(Team, models.CASCADE)
    master_key_id = models.CharField(max_length=100)
    wrapped_key = models.BinaryField()
    ciphertext = models.BinaryField()


class Provider(models.TextChoices):
    ANTHROPIC = "anthropic", "Anthropic"
    OPENAI = "openai", "OpenAI"


class ModelKey(models.Model):
    team = models.ForeignKey(Team, models.CASCADE, related_name="model_keys")
    provider = models.CharField(max_length=20, choices=Provider)
    secret = models.OneToOneField(Secret, models.CASCADE)
    base_url = models.CharField(max_length=500, blank=True)
    last_four = models.CharField(max_length=4, blank=True)
    added_by = models.ForeignKey(User, models.PROTECT)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "provider"], name="one_key_per_provider")]
