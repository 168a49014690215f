"""When a mute was made, so that it covers no later break."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboards", "0004_widespread"),
    ]

    operations = [
        migrations.AddField(
            model_name="mute",
            name="made_at",
            field=models.DateTimeField(null=True),
        ),
    ]
