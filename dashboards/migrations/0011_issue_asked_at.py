from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboards", "0010_told_responsible"),
    ]

    operations = [
        migrations.AddField(
            model_name="problem",
            name="issue_asked_at",
            field=models.DateTimeField(null=True),
        ),
    ]
