"""A kind of finding, for one error on unrelated pull requests."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboards", "0003_packed_machine_days"),
    ]

    operations = [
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
                ]
            ),
        ),
    ]
