from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ingest", "0020_training"),
    ]

    operations = [
        migrations.AddField(
            model_name="measurement",
            name="processor",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="measurement",
            name="runner",
            field=models.TextField(db_default="", default=""),
        ),
    ]
