from datetime import UTC, datetime

from django.db import migrations, models

LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


def judge_at_next_poll(apps, schema_editor):
    schedules = apps.get_model("dashboards", "Schedule").objects.using(schema_editor.connection.alias)
    schedules.update(next_check=LONG_AGO)


class Migration(migrations.Migration):
    dependencies = [
        ("dashboards", "0011_issue_asked_at"),
    ]

    operations = [
        migrations.AddField(
            model_name="schedule",
            name="job_table",
            field=models.JSONField(default=dict),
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
                    ("benchmark", "Benchmark"),
                    ("runner", "Runner"),
                    ("untested", "Untested"),
                    ("missed", "Missed"),
                    ("flaky", "Flaky test"),
                    ("unsteady", "Unsteady jobs"),
                ]
            ),
        ),
        migrations.RunPython(judge_at_next_poll, migrations.RunPython.noop),
    ]
