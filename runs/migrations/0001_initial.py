import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("billing", "0001_initial"),
        ("credentials", "0001_initial"),
        ("teams", "0002_append_only_audit_log"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ApprovalSettings",
            fields=[
                (
                    "team",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="teams.team",
                    ),
                ),
                ("expiry_hours", models.PositiveIntegerField(default=72)),
                ("needs_second_person", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Repository",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=120)),
                ("url", models.CharField(max_length=1000)),
                ("identity", models.CharField(max_length=1000)),
                ("typed_by_operator", models.BooleanField(default=False)),
                ("base_branch", models.CharField(blank=True, max_length=250)),
                ("setup_command", models.TextField(blank=True)),
                ("test_command", models.TextField(blank=True)),
                ("lint_command", models.TextField(blank=True)),
                ("accept_base_failures", models.BooleanField(default=False)),
                ("removed", models.BooleanField(default=False)),
                (
                    "secret",
                    models.OneToOneField(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, to="credentials.secret"
                    ),
                ),
                ("team", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="teams.team")),
            ],
        ),
        migrations.CreateModel(
            name="RepositoryCheck",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("steps", models.JSONField(default=list)),
                ("finished", models.BooleanField(default=False)),
                ("deadline", models.DateTimeField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "repository",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="checks", to="runs.repository"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Rule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("effect", models.CharField(max_length=10)),
                ("kind", models.CharField(max_length=10)),
                ("pattern", models.CharField(max_length=300)),
                ("reason", models.TextField()),
                ("needs_second_person", models.BooleanField(default=False)),
                ("matches", models.JSONField(default=list)),
                ("ignores", models.JSONField(default=list)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "added_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "repository",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.repository"
                    ),
                ),
                (
                    "team",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="teams.team"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("idempotency_key", models.CharField(blank=True, max_length=255)),
                ("task", models.TextField()),
                (
                    "mode",
                    models.CharField(
                        choices=[("code", "Code"), ("explore", "Explore"), ("chat", "Chat")], max_length=10
                    ),
                ),
                ("runner", models.CharField(max_length=20)),
                ("model", models.CharField(blank=True, max_length=200)),
                ("auto_approve_plan", models.BooleanField(default=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("waiting", "Waiting"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="queued",
                        max_length=10,
                    ),
                ),
                ("reason", models.CharField(blank=True, max_length=20)),
                ("message", models.TextField(blank=True)),
                (
                    "stage",
                    models.CharField(
                        choices=[
                            ("screen", "Screen"),
                            ("setup", "Setup"),
                            ("plan", "Plan"),
                            ("implement", "Implement"),
                            ("review", "Review"),
                            ("test", "Test"),
                            ("lint", "Lint"),
                            ("publish", "Publish"),
                            ("retrospective", "Retrospective"),
                            ("answer", "Answer"),
                        ],
                        default="screen",
                        max_length=20,
                    ),
                ),
                ("attempt", models.PositiveIntegerField(default=1)),
                ("cycle", models.PositiveIntegerField(default=0)),
                ("feedback", models.TextField(blank=True)),
                ("branch", models.CharField(blank=True, max_length=250)),
                ("last_seq", models.PositiveIntegerField(default=0)),
                ("lease_epoch", models.PositiveIntegerField(default=0)),
                ("lease_expires_at", models.DateTimeField(null=True)),
                ("claimed_at", models.DateTimeField(null=True)),
                ("queued_at", models.DateTimeField(null=True)),
                ("earlier_seconds", models.FloatField(default=0)),
                ("reached_cap_nano", models.BigIntegerField(default=0)),
                ("wake_at", models.DateTimeField(null=True)),
                ("lost_workers", models.PositiveIntegerField(default=0)),
                ("provider_waits", models.PositiveIntegerField(default=0)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("account", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="billing.account")),
                (
                    "parent",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="children", to="runs.run"
                    ),
                ),
                (
                    "payer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "requester",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to=settings.AUTH_USER_MODEL),
                ),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="runs", to="teams.team"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("seq", models.PositiveIntegerField()),
                ("type", models.CharField(max_length=30)),
                ("data", models.JSONField()),
                ("at", models.DateTimeField(auto_now_add=True)),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="runs.run",
                    ),
                ),
            ],
            options={
                "ordering": ["seq"],
            },
        ),
        migrations.CreateModel(
            name="Artifact",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(max_length=500)),
                ("text", models.TextField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="artifacts",
                        to="runs.run",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Approval",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=500)),
                ("kind", models.CharField(choices=[("plan", "Plan"), ("action", "Action")], max_length=10)),
                ("summary", models.TextField()),
                ("details", models.JSONField(default=dict)),
                ("consent", models.JSONField(default=dict)),
                ("attempt", models.PositiveIntegerField(default=1)),
                ("needs_admin", models.BooleanField(default=False)),
                ("needs_second_person", models.BooleanField(default=False)),
                (
                    "scope",
                    models.CharField(
                        choices=[("once", "Once"), ("run", "Run"), ("rule", "Rule")], default="once", max_length=10
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("rejected", "Rejected"),
                            ("changes_requested", "Changes Requested"),
                            ("withdrawn", "Withdrawn"),
                            ("expired", "Expired"),
                        ],
                        db_index=True,
                        default="pending",
                        max_length=20,
                    ),
                ),
                ("comment", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("decided_at", models.DateTimeField(null=True)),
                ("expires_at", models.DateTimeField(null=True)),
                (
                    "decided_by",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="approvals", to="runs.run"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RunRepository",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("default_branch", models.CharField(blank=True, max_length=250)),
                ("base_branch", models.CharField(blank=True, max_length=250)),
                ("base_sha", models.CharField(blank=True, max_length=64)),
                ("saved_sha", models.CharField(blank=True, max_length=64)),
                ("pushed_sha", models.CharField(blank=True, max_length=64)),
                ("planned", models.BooleanField(default=False)),
                ("merged_at", models.DateTimeField(null=True)),
                ("repository", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="runs.repository")),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="checkouts", to="runs.run"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Step",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("thread", models.CharField(max_length=100)),
                ("key", models.CharField(max_length=500)),
                ("version", models.PositiveSmallIntegerField(default=1)),
                ("payload", models.TextField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="steps", to="runs.run"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.AddConstraint(
            model_name="repository",
            constraint=models.UniqueConstraint(
                condition=models.Q(("removed", False)), fields=("team", "name"), name="unique_repo_name"
            ),
        ),
        migrations.AddConstraint(
            model_name="repository",
            constraint=models.UniqueConstraint(
                condition=models.Q(("removed", False)), fields=("team", "identity"), name="unique_repo_identity"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["status", "reason"], name="runs_run_status_bac98d_idx"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["team", "status"], name="runs_run_team_id_49a887_idx"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["team", "claimed_at"], name="runs_run_team_id_4964ec_idx"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["team", "parent", "finished_at", "account"], name="runs_run_team_id_16b954_idx"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key", ""), _negated=True),
                fields=("team", "requester", "idempotency_key"),
                name="one_run_per_idempotency_key",
            ),
        ),
        migrations.AddConstraint(
            model_name="event",
            constraint=models.UniqueConstraint(fields=("run", "seq"), name="one_event_per_seq"),
        ),
        migrations.AddConstraint(
            model_name="artifact",
            constraint=models.UniqueConstraint(fields=("run", "name"), name="one_artifact_per_name"),
        ),
        migrations.AddConstraint(
            model_name="approval",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status__in", ["withdrawn", "expired"]), _negated=True),
                fields=("run", "key"),
                name="one_approval_per_step",
            ),
        ),
        migrations.AddIndex(
            model_name="runrepository",
            index=models.Index(fields=["repository", "merged_at"], name="runs_runrep_reposit_957e3f_idx"),
        ),
        migrations.AddConstraint(
            model_name="step",
            constraint=models.UniqueConstraint(fields=("run", "thread", "key"), name="one_step_per_key"),
        ),
    ]
