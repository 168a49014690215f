import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboards", "0022_add_up_waste_again"),
        ("ingest", "0016_session_files"),
    ]

    operations = [
        migrations.CreateModel(
            name="PushDay",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("first_failures", models.BinaryField(default=b"")),
                ("day", models.DateField()),
                ("pushes", models.BinaryField()),
                ("greens", models.BinaryField()),
                ("failures", models.BinaryField()),
                ("may_fail", models.JSONField()),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.repository"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("repository", "day"), name="one_push_day")],
            },
        ),
        migrations.CreateModel(
            name="TimedPush",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="ingest.run",
                    ),
                ),
                ("day", models.DateField()),
                ("at", models.DateTimeField()),
                ("run_ids", models.JSONField()),
                ("fingerprint", models.BigIntegerField()),
                ("branch", models.TextField()),
                ("sha", models.TextField()),
                ("pull_request", models.IntegerField(null=True)),
                ("is_staged", models.BooleanField(default=False)),
                ("has_skipped", models.BooleanField(default=False)),
                ("failed_job", models.TextField(default="")),
                ("failed_workflow_id", models.BigIntegerField(null=True)),
                ("state", models.TextField()),
                ("work_s", models.IntegerField()),
                ("green_s", models.FloatField(null=True)),
                ("green_split", models.JSONField(null=True)),
                ("failure_s", models.FloatField(null=True)),
                ("failure_split", models.JSONField(null=True)),
                ("verdict_s", models.FloatField(null=True)),
                ("rank_s", models.FloatField(db_index=True, default=-1)),
                ("deciding_run_id", models.BigIntegerField(null=True)),
                (
                    "decided_by",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="ingest.workflow",
                    ),
                ),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.repository"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["repository", "day"], name="dashboards__reposit_c60c52_idx")],
            },
        ),
    ]
