"""A cause keeps all that a linter or a compiler objected to."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ingest", "0013_merged_tests"),
    ]

    operations = [
        migrations.AddField(
            model_name="failure",
            name="complaints",
            field=models.JSONField(default=list),
        ),
    ]
