import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboards", "0015_diagnose_series_and_machines"),
        ("ingest", "0016_session_files"),
    ]

    operations = [
        migrations.CreateModel(
            name="InferredRole",
            fields=[
                (
                    "workflow",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="inferred_role",
                        serialize=False,
                        to="ingest.workflow",
                    ),
                ),
                (
                    "role",
                    models.TextField(
                        choices=[
                            ("critical", "Critical"),
                            ("tests", "Tests"),
                            ("unknown", "Unknown"),
                            ("housekeeping", "Housekeeping"),
                            ("ignored", "Ignored"),
                        ]
                    ),
                ),
                ("reason", models.TextField()),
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
    ]
