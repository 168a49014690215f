import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ingest", "0007_job_time_limit"),
    ]

    operations = [
        migrations.AlterField(
            model_name="job",
            name="environment",
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, to="ingest.environment"),
        ),
    ]
