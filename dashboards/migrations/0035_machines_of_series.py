import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboards", "0034_training"),
        ("ingest", "0021_measuring_machines"),
    ]

    operations = [
        migrations.AddField(
            model_name="levelchange",
            name="doubt",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="levelchange",
            name="machine",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="trend",
            name="last_job_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="trend",
            name="last_run_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="trend",
            name="machines",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="trend",
            name="workflow_id",
            field=models.BigIntegerField(db_index=True, null=True),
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
                    ("stopped", "Stopped benchmark"),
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
                    ("stopped", "Stopped benchmark"),
                    ("runner", "Runner"),
                    ("untested", "Untested"),
                    ("missed", "Missed"),
                    ("flaky", "Flaky test"),
                    ("unsteady", "Unsteady jobs"),
                ]
            ),
        ),
        migrations.AlterField(
            model_name="trend",
            name="status",
            field=models.TextField(
                choices=[
                    ("nan", "not a number"),
                    ("limit", "past its limit"),
                    ("regression", "regression"),
                    ("stopped", "stopped reporting"),
                    ("change", "change"),
                    ("unconfirmed", "unconfirmed"),
                    ("improvement", "improvement"),
                    ("replaced", "replaced"),
                    ("steady", "steady"),
                ]
            ),
        ),
        migrations.CreateModel(
            name="Stop",
            fields=[
                (
                    "series",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="ingest.series",
                    ),
                ),
                ("workflow_id", models.BigIntegerField(db_index=True)),
                ("last_at", models.DateTimeField()),
                ("last_run_id", models.BigIntegerField()),
                ("run_id", models.BigIntegerField()),
                ("job_id", models.BigIntegerField(null=True)),
                ("misses", models.IntegerField()),
                ("noticed_at", models.DateTimeField()),
                (
                    "successor",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="ingest.series"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="WithdrawnChange",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField()),
                ("sha", models.TextField()),
                ("percent", models.FloatField(null=True)),
                ("finding_key", models.TextField()),
                ("why", models.TextField()),
                (
                    "series",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="ingest.series"
                    ),
                ),
            ],
        ),
    ]
