"""Labels that are made up for one run are folded, in the jobs that are stored too."""

import django.db.models.deletion
from django.db import migrations, models
from django.utils import timezone

ROLL_UP = 50  # the priority


def fold_stored_labels(apps, _schema_editor):
    """The work is owed for each run that has a pool of its own."""
    pools = apps.get_model("ingest", "Job").objects.values("pool")
    pools = pools.annotate(first_run=models.Min("run_id"), last_run=models.Max("run_id"))
    run_ids = set(pools.filter(first_run=models.F("last_run")).values_list("first_run", flat=True))
    if not run_ids:
        return

    part = apps.get_model("ingest", "WorkPart")
    parts = [part(kind="labels", key="all", part=str(run_id)) for run_id in run_ids]
    part.objects.bulk_create(parts, batch_size=1000)
    now = timezone.now()
    work = apps.get_model("ingest", "Work")
    work.objects.create(kind="labels", key="all", priority=ROLL_UP, due_at=now, leased_until=now)


class Migration(migrations.Migration):
    dependencies = [
        ("ingest", "0005_series_continued_in"),
    ]

    operations = [
        migrations.CreateModel(
            name="OneRunLabel",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("pool", models.TextField()),
                ("folded_pool", models.TextField()),
                ("kin", models.BigIntegerField()),
                ("namesakes", models.BigIntegerField()),
                ("is_telling", models.BooleanField()),
                ("is_folded", models.BooleanField(default=False)),
                ("job", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ingest.job")),
                ("run", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="ingest.run")),
            ],
            options={
                "indexes": [
                    models.Index(fields=["pool"], name="labels_by_pool"),
                    models.Index(fields=["kin", "is_folded"], name="labels_by_kin"),
                    models.Index(
                        condition=models.Q(("is_telling", True)), fields=["kin", "pool", "run"], name="telling_kin"
                    ),
                    models.Index(
                        condition=models.Q(("is_telling", True)),
                        fields=["namesakes", "pool", "run"],
                        name="telling_namesakes",
                    ),
                ],
            },
        ),
        migrations.RunPython(fold_stored_labels, migrations.RunPython.noop),
    ]
