import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("teams", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Secret",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("master_key_id", models.CharField(max_length=300)),
                ("wrapped_key", models.BinaryField()),
                ("ciphertext", models.BinaryField()),
                (
                    "person",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("team", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="teams.team")),
            ],
        ),
        migrations.CreateModel(
            name="Registry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(choices=[("pip", "pip"), ("npm", "npm"), ("other", "Other")], max_length=10)),
                ("url", models.CharField(max_length=500)),
                ("may_be_private", models.BooleanField(default=False)),
                ("scheme", models.CharField(choices=[("Bearer", "Bearer"), ("Basic", "Basic")], max_length=10)),
                ("last_four", models.CharField(blank=True, max_length=4)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "added_by",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to=settings.AUTH_USER_MODEL),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="registries", to="teams.team"
                    ),
                ),
                ("secret", models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, to="credentials.secret")),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("team", "url"), name="one_token_per_registry")],
            },
        ),
        migrations.CreateModel(
            name="ModelKey",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "provider",
                    models.CharField(choices=[("anthropic", "Anthropic"), ("openai", "OpenAI")], max_length=20),
                ),
                ("base_url", models.CharField(blank=True, max_length=500)),
                ("may_be_private", models.BooleanField(default=False)),
                ("last_four", models.CharField(blank=True, max_length=4)),
                ("problem", models.TextField(blank=True)),
                ("problem_model", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("rotated_at", models.DateTimeField(null=True)),
                ("last_used_at", models.DateTimeField(null=True)),
                (
                    "added_by",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to=settings.AUTH_USER_MODEL),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="model_keys", to="teams.team"
                    ),
                ),
                ("secret", models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, to="credentials.secret")),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("team", "provider", "owner"), name="one_own_key_per_provider"),
                    models.UniqueConstraint(
                        condition=models.Q(("owner", None)),
                        fields=("team", "provider"),
                        name="one_team_key_per_provider",
                    ),
                ],
            },
        ),
    ]
