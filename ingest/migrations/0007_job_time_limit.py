from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ingest", "0006_one_run_labels"),
    ]

    operations = [
        migrations.AddField(
            model_name="job",
            name="time_limit_s",
            field=models.IntegerField(null=True),
        ),
    ]
