import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import billing.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("teams", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Budget",
            fields=[
                (
                    "team",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, primary_key=True, serialize=False, to="teams.team"
                    ),
                ),
                ("daily_nano", models.BigIntegerField(default=25000000000)),
                ("monthly_nano", models.BigIntegerField(default=250000000000)),
                ("person_daily_nano", models.BigIntegerField(null=True)),
                ("run_nano", models.BigIntegerField(default=5000000000)),
                ("raised_caps", models.JSONField(default=dict)),
                ("raised_on", models.DateField(null=True)),
                ("concurrent_runs", models.PositiveIntegerField(default=4)),
                ("run_minutes", models.PositiveIntegerField(default=120)),
                ("paused", models.BooleanField(default=False)),
                ("turn_overrides", models.JSONField(default=dict)),
                ("model_overrides", models.JSONField(default=dict)),
                ("allowed_models", models.JSONField(default=list)),
                ("changed_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("revision", models.CharField(default=billing.models.new_revision, max_length=16)),
            ],
        ),
        migrations.CreateModel(
            name="Account",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("own_cap_nano", models.BigIntegerField(null=True)),
                ("above_team_cap", models.BooleanField(default=False)),
                ("warned_at_cap_nano", models.BigIntegerField(null=True)),
                ("spent_nano", models.BigIntegerField(default=0)),
                ("turns", models.PositiveIntegerField(default=0)),
                ("team", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="teams.team")),
            ],
        ),
        migrations.CreateModel(
            name="Grant",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("run_id", models.BigIntegerField(db_index=True, null=True)),
                ("stage", models.CharField(max_length=20)),
                ("repositories", models.JSONField(default=list)),
                ("turn_limit", models.PositiveIntegerField()),
                ("turn_scope", models.CharField(max_length=50)),
                ("turns", models.PositiveIntegerField(default=0)),
                ("expires_at", models.DateTimeField(null=True)),
                (
                    "account",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="grants", to="billing.account"
                    ),
                ),
                ("payer", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to=settings.AUTH_USER_MODEL)),
                ("team", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="teams.team")),
            ],
        ),
        migrations.CreateModel(
            name="Hold",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("model", models.CharField(max_length=200)),
                ("personal_key", models.BooleanField()),
                ("at", models.DateTimeField()),
                ("day", models.DateField()),
                ("held_nano", models.BigIntegerField()),
                ("tokens", models.JSONField()),
                ("rates", models.JSONField()),
                ("daily_cap_nano", models.BigIntegerField()),
                ("expires_at", models.DateTimeField()),
                ("grant", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="billing.grant")),
                (
                    "team",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="teams.team"),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="DayTotal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "dimension",
                    models.CharField(
                        choices=[
                            ("team", "Team"),
                            ("person", "Person"),
                            ("repository", "Repository"),
                            ("model", "Model"),
                            ("stage", "Stage"),
                            ("key", "Key"),
                        ],
                        max_length=10,
                    ),
                ),
                ("day", models.DateField()),
                ("name", models.CharField(blank=True, max_length=200)),
                ("cost_nano", models.BigIntegerField()),
                ("calls", models.BigIntegerField()),
                ("estimated_calls", models.BigIntegerField()),
                ("over_hold_calls", models.BigIntegerField()),
                ("prompt_tokens", models.BigIntegerField()),
                ("cache_read_tokens", models.BigIntegerField()),
                ("cache_saved_nano", models.BigIntegerField()),
                ("daily_cap_nano", models.BigIntegerField()),
                (
                    "team",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="teams.team"),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("team", "dimension", "day", "name"), name="one_total_per_day")
                ],
            },
        ),
        migrations.CreateModel(
            name="LedgerEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("model", models.CharField(max_length=200)),
                ("personal_key", models.BooleanField()),
                ("at", models.DateTimeField()),
                ("day", models.DateField()),
                ("held_nano", models.BigIntegerField()),
                ("tokens", models.JSONField()),
                ("rates", models.JSONField()),
                ("cost_nano", models.BigIntegerField()),
                ("estimated", models.BooleanField()),
                ("grant", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="billing.grant")),
                (
                    "team",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, to="teams.team"),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["team", "day", "id"], name="billing_led_team_id_50edc2_idx")],
            },
        ),
        migrations.CreateModel(
            name="TeamPrice",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("model", models.CharField(max_length=200)),
                ("sheet", models.JSONField()),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="prices", to="teams.team"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("team", "model"), name="one_price_per_model")],
            },
        ),
    ]
