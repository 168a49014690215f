from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboards", "0037_channel_tests"),
    ]

    operations = [
        migrations.AddField(
            model_name="jobday",
            name="hung",
            field=models.IntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="jobday",
            name="only_cancelled",
            field=models.IntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="workflowday",
            name="hung",
            field=models.IntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="workflowday",
            name="only_cancelled",
            field=models.IntegerField(db_default=0, default=0),
        ),
    ]
