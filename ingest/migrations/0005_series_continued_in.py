from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ingest", "0004_causes"),
    ]

    operations = [
        migrations.AddField(
            model_name="series",
            name="continued_in",
            field=models.BigIntegerField(null=True),
        ),
    ]
