from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ingest", "0023_stated_directions"),
    ]

    operations = [
        migrations.CreateModel(
            name="StoredSettings",
            fields=[
                ("id", models.IntegerField(default=1, primary_key=True, serialize=False)),
                ("revision", models.TextField(default="")),
                ("sections", models.JSONField(default=dict)),
                ("secrets", models.JSONField(default=dict)),
            ],
        ),
    ]
