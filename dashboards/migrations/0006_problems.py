"""Problems, which take over the life of findings."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboards", "0005_time_of_mute"),
        ("ingest", "0016_session_files"),
    ]

    operations = [
        migrations.AddField(
            model_name="finding",
            name="cause",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="finding",
            name="diagnosis",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="finding",
            name="fingerprint_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="finding",
            name="has_recovered",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="finding",
            name="hold",
            field=models.TextField(choices=[("quarantined", "Quarantined"), ("intended", "Intended")], default=""),
        ),
        migrations.CreateModel(
            name="Problem",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("cause", models.TextField(db_index=True)),
                ("key", models.TextField()),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("sync", "Sync"),
                            ("widespread", "Pull requests"),
                            ("nightly", "Nightly"),
                            ("pool", "Queue"),
                            ("broken", "Broken test"),
                            ("benchmark", "Benchmark"),
                            ("runner", "Runner"),
                            ("untested", "Untested"),
                            ("missed", "Missed"),
                            ("flaky", "Flaky test"),
                        ]
                    ),
                ),
                ("subject", models.TextField()),
                ("title", models.TextField()),
                ("diagnosis", models.JSONField(default=dict)),
                ("workflows", models.JSONField(default=list)),
                ("area_path", models.TextField()),
                ("weight", models.FloatField(default=0)),
                (
                    "hold",
                    models.TextField(choices=[("quarantined", "Quarantined"), ("intended", "Intended")], default=""),
                ),
                ("began_at", models.DateTimeField()),
                ("evidence_at", models.DateTimeField()),
                ("fingerprint", models.TextField(default="")),
                ("ways", models.JSONField(default=list)),
                ("harm", models.FloatField(default=0)),
                ("harm_reason", models.TextField(default="")),
                (
                    "concern",
                    models.TextField(
                        choices=[("alert", "Alert"), ("list", "List"), ("ignore", "Ignore")], default="alert"
                    ),
                ),
                ("owners", models.JSONField(default=list)),
                ("owners_reason", models.TextField(default="")),
                ("is_open", models.BooleanField(db_index=True, default=True)),
                ("changed_at", models.DateTimeField()),
                ("openings", models.JSONField(default=list)),
                (
                    "ending",
                    models.TextField(
                        choices=[
                            ("recovered", "Recovered"),
                            ("withdrawn", "Withdrawn"),
                            ("reread", "Reread"),
                            ("joined", "Joined"),
                        ],
                        default="",
                    ),
                ),
                (
                    "silence",
                    models.TextField(choices=[("acknowledged", "Acknowledged"), ("muted", "Muted")], default=""),
                ),
                ("silent_until", models.DateTimeField(null=True)),
                ("assignee", models.TextField(default="")),
                ("issue_url", models.TextField(default="")),
                ("told_open", models.BooleanField(default=False)),
                ("told_fingerprint", models.TextField(default="")),
                ("told_at", models.DateTimeField(null=True)),
                ("heard_by", models.JSONField(default=list)),
                (
                    "joined",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="dashboards.problem",
                    ),
                ),
                ("repository", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ingest.repository")),
            ],
        ),
        migrations.CreateModel(
            name="HistoryEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
                (
                    "what",
                    models.TextField(
                        choices=[
                            ("opened", "Opened"),
                            ("reopened", "Reopened"),
                            ("changed", "Changed"),
                            ("spread", "Spread"),
                            ("recovered", "Recovered"),
                            ("withdrawn", "Withdrawn"),
                            ("joined", "Joined"),
                            ("acknowledged", "Acknowledged"),
                            ("muted", "Muted"),
                            ("undone", "Undone"),
                            ("assigned", "Assigned"),
                            ("noted", "Noted"),
                            ("issue opened", "Issue Opened"),
                        ]
                    ),
                ),
                ("author", models.TextField(default="")),
                ("text", models.TextField(default="")),
                ("link", models.TextField(default="")),
                ("until", models.DateTimeField(null=True)),
                (
                    "problem",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="history", to="dashboards.problem"
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="finding",
            name="problem",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="findings",
                to="dashboards.problem",
            ),
        ),
    ]
