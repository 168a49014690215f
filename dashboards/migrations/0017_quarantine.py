"""Stays in quarantine, and what each test has shown since it last failed."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboards", "0016_roles"),
        ("ingest", "0016_session_files"),
    ]

    operations = [
        migrations.AddField(
            model_name="teststate",
            name="recovery",
            field=models.JSONField(default=dict),
        ),
        migrations.CreateModel(
            name="Stay",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("entered_at", models.DateTimeField(null=True)),
                ("decided_at", models.DateTimeField()),
                ("until", models.DateTimeField(null=True)),
                ("by_policy", models.BooleanField(default=False)),
                ("author", models.TextField(default="")),
                ("note", models.TextField(default="")),
                ("link", models.TextField(default="")),
                ("left_at", models.DateTimeField(null=True)),
                (
                    "departure",
                    models.TextField(
                        choices=[
                            ("released", "A person released it"),
                            ("expired", "Its date came"),
                            ("merged", "It was in quarantine under another spelling too"),
                            ("ready", "It has passed too often for that to be luck"),
                            ("broken", "It is broken on the default branch"),
                            ("not-flaky", "Nothing shows it to be flaky any more"),
                            ("gone", "It no longer runs"),
                            ("settings", "The settings no longer leave it a place"),
                        ],
                        default="",
                    ),
                ),
                ("released_by", models.TextField(default="")),
                ("repository", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ingest.repository")),
                (
                    "test",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="stays", to="ingest.test"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("left_at", None)), fields=("test",), name="one_stay_at_a_time"
                    )
                ],
            },
        ),
    ]
