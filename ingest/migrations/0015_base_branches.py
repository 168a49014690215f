"""The branch that a pull request goes into."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ingest", "0014_complaints"),
    ]

    operations = [
        migrations.AddField(
            model_name="pullrequest",
            name="base_branch",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="run",
            name="base_branch",
            field=models.TextField(db_default="", default=""),
        ),
    ]
