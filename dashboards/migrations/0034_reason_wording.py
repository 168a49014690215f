"""A reason is worded anew. No column changes."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboards", "0033_suspects_of_open_problems"),
    ]

    operations = [
        migrations.AlterField(
            model_name="decision",
            name="ground",
            field=models.TextField(
                choices=[
                    ("flaky", "Known flakes"),
                    ("infrastructure", "The infrastructure failed"),
                    ("pending", "Not judged yet"),
                    ("no-log", "Cannot tell, for want of a log"),
                    ("unclear", "Cannot tell whose failure it is"),
                    ("new", "A failure looks new"),
                    ("default", "The default branch has or had the failure"),
                    ("widespread", "Other pull requests fail alike"),
                    ("outage", "An outage seems to be going on"),
                    ("repeated", "The same fault came back"),
                    ("cancelled", "It was cancelled"),
                    ("superseded", "It was superseded"),
                    ("trigger", "No push, pull request or schedule started it"),
                    ("chore", "It keeps house, releases or deploys"),
                    ("filtered", "The settings leave its workflow out"),
                    ("by-person", "Someone has already re-run it"),
                    ("run-limit", "It has been re-run as often as is allowed"),
                    ("budget", "The day's GPU-hours would not cover it"),
                    ("count", "The day's re-runs were used up"),
                    ("author", "Its author or pull request has had the day's share"),
                    ("forks", "It would exceed the share of forks"),
                    ("late", "It was too late"),
                    ("turned-off", "Re-runs were turned off meanwhile"),
                    ("refused", "GitHub would not start it"),
                ],
                default="pending",
            ),
        ),
        migrations.AlterField(
            model_name="decision",
            name="reason",
            field=models.TextField(
                choices=[
                    ("flaky", "Known flakes"),
                    ("infrastructure", "The infrastructure failed"),
                    ("pending", "Not judged yet"),
                    ("no-log", "Cannot tell, for want of a log"),
                    ("unclear", "Cannot tell whose failure it is"),
                    ("new", "A failure looks new"),
                    ("default", "The default branch has or had the failure"),
                    ("widespread", "Other pull requests fail alike"),
                    ("outage", "An outage seems to be going on"),
                    ("repeated", "The same fault came back"),
                    ("cancelled", "It was cancelled"),
                    ("superseded", "It was superseded"),
                    ("trigger", "No push, pull request or schedule started it"),
                    ("chore", "It keeps house, releases or deploys"),
                    ("filtered", "The settings leave its workflow out"),
                    ("by-person", "Someone has already re-run it"),
                    ("run-limit", "It has been re-run as often as is allowed"),
                    ("budget", "The day's GPU-hours would not cover it"),
                    ("count", "The day's re-runs were used up"),
                    ("author", "Its author or pull request has had the day's share"),
                    ("forks", "It would exceed the share of forks"),
                    ("late", "It was too late"),
                    ("turned-off", "Re-runs were turned off meanwhile"),
                    ("refused", "GitHub would not start it"),
                ],
                default="pending",
            ),
        ),
    ]
