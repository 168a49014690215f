import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ingest", "0010_revisit_odd_jobs"),
    ]

    operations = [
        migrations.AddField(
            model_name="session",
            name="unexplained_xfails",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.PROTECT, related_name="xfailed_in", to="ingest.testset"
            ),
        ),
        migrations.AddField(
            model_name="session",
            name="unnamed_xfails",
            field=models.IntegerField(db_default=0, default=0),
        ),
    ]
