import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ingest", "0012_matrices"),
    ]

    operations = [
        migrations.AddField(
            model_name="test",
            name="merged_into",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="ingest.test"
            ),
        ),
    ]
