import django.db.models.deletion
from django.db import migrations, models

import dashboards.branch.terms


class Migration(migrations.Migration):
    dependencies = [
        ("dashboards", "0028_advice"),
        ("ingest", "0016_session_files"),
    ]

    operations = [
        migrations.CreateModel(
            name="BranchBasis",
            fields=[
                (
                    "repository",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="branch_basis",
                        serialize=False,
                        to="ingest.repository",
                    ),
                ),
                ("is_filled", models.BooleanField(default=False)),
                ("began_at", models.DateTimeField()),
                ("left_out", models.JSONField(default=list)),
                ("retired", models.JSONField(default=list)),
            ],
        ),
        migrations.AlterField(
            model_name="finding",
            name="kind",
            field=models.TextField(
                choices=[
                    ("sync", "Sync"),
                    ("widespread", "Pull requests"),
                    ("nightly", "Nightly"),
                    ("pool", "Queue"),
                    ("broken", "Broken test"),
                    ("job", "Broken job"),
                    ("all_red", "All red"),
                    ("benchmark", "Benchmark"),
                    ("runner", "Runner"),
                    ("untested", "Untested"),
                    ("missed", "Missed"),
                    ("flaky", "Flaky test"),
                    ("unsteady", "Unsteady jobs"),
                ]
            ),
        ),
        migrations.AlterField(
            model_name="problem",
            name="kind",
            field=models.TextField(
                choices=[
                    ("sync", "Sync"),
                    ("widespread", "Pull requests"),
                    ("nightly", "Nightly"),
                    ("pool", "Queue"),
                    ("broken", "Broken test"),
                    ("job", "Broken job"),
                    ("all_red", "All red"),
                    ("benchmark", "Benchmark"),
                    ("runner", "Runner"),
                    ("untested", "Untested"),
                    ("missed", "Missed"),
                    ("flaky", "Flaky test"),
                    ("unsteady", "Unsteady jobs"),
                ]
            ),
        ),
        migrations.CreateModel(
            name="Branch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("at", models.DateTimeField()),
                ("breaks", models.JSONField(default=list)),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.repository"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["repository", "at"], name="dashboards__reposit_169d6e_idx")],
                "constraints": [models.UniqueConstraint(fields=("repository", "name"), name="one_branch")],
            },
        ),
        migrations.CreateModel(
            name="BranchCommit",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("branch", models.TextField()),
                ("sha", models.TextField()),
                ("at", models.DateTimeField()),
                ("position", models.BigIntegerField()),
                ("title", models.TextField(default="")),
                ("pusher", models.TextField(default="")),
                ("state", models.TextField(default=dashboards.branch.terms.CommitState["UNTESTED"])),
                ("light", models.TextField(default=dashboards.branch.terms.Light["UNKNOWN"])),
                ("is_turn", models.BooleanField(default=False)),
                ("carried", models.JSONField(default=dict)),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.repository"
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["repository", "branch", "position"], name="dashboards__reposit_fe37ce_idx"),
                    models.Index(
                        fields=["repository", "branch", "state", "position"], name="dashboards__reposit_45f720_idx"
                    ),
                    models.Index(
                        condition=models.Q(("is_turn", True)), fields=["repository", "branch", "position"], name="turns"
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("repository", "branch", "sha"), name="one_branch_commit")
                ],
            },
        ),
        migrations.CreateModel(
            name="BranchRun",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="on_branch",
                        serialize=False,
                        to="ingest.run",
                    ),
                ),
                ("branch", models.TextField()),
                ("sha", models.TextField()),
                ("position", models.BigIntegerField()),
                ("event", models.TextField()),
                ("created_at", models.DateTimeField()),
                ("is_finished", models.BooleanField()),
                ("cells", models.JSONField(default=list)),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.repository"
                    ),
                ),
                (
                    "workflow",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.workflow"
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["repository", "branch", "position"], name="dashboards__reposit_a0d4fa_idx"),
                    models.Index(fields=["workflow", "branch", "position"], name="dashboards__workflo_e0ca7d_idx"),
                    models.Index(fields=["sha"], name="dashboards__sha_4d69bc_idx"),
                ],
            },
        ),
    ]
