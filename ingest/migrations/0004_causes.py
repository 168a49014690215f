import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ingest", "0003_carry_over_work"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["workflow", "created_at"], name="runs_of_workflow"),
        ),
        migrations.AddField(
            model_name="failure",
            name="by_rule",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="failure",
            name="certain",
            field=models.BooleanField(default=True),
        ),
        migrations.AddField(
            model_name="failure",
            name="evidence",
            field=models.JSONField(default=list),
        ),
        migrations.CreateModel(
            name="Correction",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("form", models.TextField()),
                ("category", models.TextField()),
                ("job_id", models.BigIntegerField()),
                ("line", models.IntegerField()),
                ("text", models.TextField()),
                ("made_by", models.TextField(default="")),
                ("made_at", models.DateTimeField()),
                ("undone_by", models.TextField(default="")),
                ("undone_at", models.DateTimeField(null=True)),
                ("repository", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ingest.repository")),
            ],
        ),
        migrations.AddField(
            model_name="failure",
            name="correction",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="failures", to="ingest.correction"
            ),
        ),
        migrations.CreateModel(
            name="Sketch",
            fields=[
                ("id", models.BigIntegerField(primary_key=True, serialize=False)),
                ("hashes", models.BinaryField()),
                ("repository", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ingest.repository")),
            ],
        ),
        migrations.CreateModel(
            name="Comparison",
            fields=[
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, primary_key=True, serialize=False, to="ingest.job"
                    ),
                ),
                ("passed_job_ids", models.JSONField(default=list)),
                (
                    "sketch",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, to="ingest.sketch"),
                ),
            ],
        ),
    ]
