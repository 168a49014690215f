from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboards", "0029_branches"),
    ]

    operations = [
        migrations.RemoveField(
            model_name="timedpush",
            name="is_later",
        ),
        migrations.AddField(
            model_name="pushday",
            name="first_failures",
            field=models.BinaryField(default=b""),
        ),
        migrations.AddField(
            model_name="timedpush",
            name="failed_job",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="timedpush",
            name="failed_workflow_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="timedpush",
            name="has_skipped",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="timedpush",
            name="is_staged",
            field=models.BooleanField(default=False),
        ),
    ]
