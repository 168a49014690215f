"""A renewal ends one row of a stay and begins another, so that both decisions are on record."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboards", "0018_muted_tests_are_quarantined"),
    ]

    operations = [
        migrations.AlterField(
            model_name="stay",
            name="departure",
            field=models.TextField(
                choices=[
                    ("released", "A person released it"),
                    ("expired", "Its date came"),
                    ("renewed", "A person renewed it"),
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
    ]
