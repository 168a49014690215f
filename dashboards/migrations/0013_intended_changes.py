import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboards", "0012_nightlies_by_job"),
        ("ingest", "0016_session_files"),
    ]

    operations = [
        migrations.AlterField(
            model_name="historyentry",
            name="what",
            field=models.TextField(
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
                    ("intended", "Intended"),
                    ("not intended", "Not Intended"),
                    ("undone", "Undone"),
                    ("assigned", "Assigned"),
                    ("noted", "Noted"),
                    ("issue opened", "Issue Opened"),
                ]
            ),
        ),
        migrations.CreateModel(
            name="IntendedChange",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("earliest", models.DateTimeField()),
                ("latest", models.DateTimeField()),
                ("drift", models.BooleanField(default=False)),
                ("before", models.FloatField()),
                ("after", models.FloatField()),
                ("made_at", models.DateTimeField(null=True)),
                ("author", models.TextField(default="")),
                ("note", models.TextField(default="")),
                ("link", models.TextField(default="")),
                ("repository", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ingest.repository")),
                (
                    "series",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="ingest.series"
                    ),
                ),
            ],
        ),
    ]
