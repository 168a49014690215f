import django.db.models.deletion
from django.db import migrations, models
from django.utils import timezone

FEWEST_SESSIONS = 500  # a variant with fewer has nothing to settle
JUDGE_TESTS = "tests"
CONCLUSION = 70


def have_long_histories_settled(apps, _schema_editor):
    """A variant that never runs again would otherwise be loaded whole for ever."""
    sessions = apps.get_model("ingest", "Session").objects
    work = apps.get_model("ingest", "Work").objects
    parts = apps.get_model("ingest", "WorkPart").objects
    now = timezone.now()

    sizes = sessions.values_list("repository_id", "variant_id").annotate(size=models.Count("id")).order_by()
    for repository_id, variant_id, _size in sizes.filter(size__gt=FEWEST_SESSIONS):
        key = str(repository_id)
        parts.create(kind=JUDGE_TESTS, key=key, part=str(variant_id))
        owed = {"repository_id": repository_id, "priority": CONCLUSION, "due_at": now, "leased_until": now}
        work.update_or_create(kind=JUDGE_TESTS, key=key, defaults={"done": False}, create_defaults=owed)


class Migration(migrations.Migration):
    dependencies = [
        ("dashboards", "0001_initial"),
        ("ingest", "0005_series_continued_in"),
    ]

    operations = [
        migrations.CreateModel(
            name="Chapter",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("start", models.DateTimeField()),
                ("end", models.DateTimeField()),
                ("next_end", models.DateTimeField()),
                ("lead_in", models.JSONField(default=list)),
                ("passes", models.BinaryField()),
                (
                    "variant",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.variant"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TestRecord",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("record", models.JSONField(default=dict)),
                ("is_counted", models.BooleanField()),
                ("reasons", models.JSONField(default=list)),
                ("chapter", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="dashboards.chapter")),
                (
                    "replaced_in",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="dashboards.chapter",
                    ),
                ),
                (
                    "test",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.test"),
                ),
                (
                    "variant",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="ingest.variant"),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="chapter",
            constraint=models.UniqueConstraint(fields=("variant", "start"), name="one_chapter"),
        ),
        migrations.AddIndex(
            model_name="testrecord",
            index=models.Index(fields=["test", "replaced_in"], name="dashboards__test_id_e3e0b1_idx"),
        ),
        migrations.AddIndex(
            model_name="testrecord",
            index=models.Index(fields=["variant", "replaced_in"], name="dashboards__variant_cb861f_idx"),
        ),
        migrations.RunPython(have_long_histories_settled, migrations.RunPython.noop),
    ]
