import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("dashboards", "0020_no_more_mutes"),
        ("ingest", "0016_session_files"),
    ]

    operations = [
        migrations.AddField(
            model_name="poolday",
            name="gpus_listed",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="poolday",
            name="lone_runner",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="poolday",
            name="lone_runners",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="runner",
            name="is_node",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="runner",
            name="node",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="runner",
            name="left_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="runnerday",
            name="node",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="wasteday",
            name="job_ids",
            field=models.BinaryField(default=b""),
        ),
        migrations.CreateModel(
            name="GapDay",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField()),
                ("pool", models.TextField()),
                ("gap", models.TextField()),
                ("jobs", models.IntegerField(default=0)),
                ("seconds", models.BigIntegerField(default=0)),
                ("job_ids", models.BinaryField(default=b"")),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.repository"
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["repository", "day"], name="dashboards__reposit_a2febd_idx")],
            },
        ),
        migrations.CreateModel(
            name="NodeDay",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField()),
                ("runner", models.TextField()),
                ("jobs", models.IntegerField(default=0)),
                ("failures", models.IntegerField(default=0)),
                ("busy_s", models.BigIntegerField(default=0)),
                ("by_job", models.JSONField(default=dict)),
                ("causes", models.JSONField(default=dict)),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.repository"
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["repository", "day"], name="dashboards__reposit_6bf362_idx"),
                    models.Index(fields=["runner", "day"], name="dashboards__runner_29fb1b_idx"),
                ],
            },
        ),
        migrations.CreateModel(
            name="NodeJob",
            fields=[
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="on_node",
                        serialize=False,
                        to="ingest.job",
                    ),
                ),
                ("node", models.TextField()),
                ("at", models.DateTimeField()),
                (
                    "repository",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.repository"
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["repository", "at"], name="dashboards__reposit_9653d1_idx"),
                    models.Index(fields=["node", "at"], name="dashboards__node_3b8818_idx"),
                ],
            },
        ),
    ]
