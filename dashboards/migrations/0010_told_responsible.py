from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboards", "0009_trouble_of_a_test"),
    ]

    operations = [
        migrations.AddField(
            model_name="problem",
            name="told_responsible",
            field=models.JSONField(default=list),
        ),
    ]
