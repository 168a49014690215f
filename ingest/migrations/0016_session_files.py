"""The files that a quiet session ran."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ingest", "0015_base_branches"),
    ]

    operations = [
        migrations.AddField(
            model_name="session",
            name="files",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="files_of", to="ingest.testset"
            ),
        ),
    ]
