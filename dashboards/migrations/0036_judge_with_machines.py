"""Stored measurements get their job's runner, and every series is judged again. Processors come with the rereading."""

from typing import Any

from django.db import migrations
from django.db.models import Exists, OuterRef, Subquery
from django.utils import timezone

JUDGE_SERIES = "series"
ANALYSIS = 60
ROWS_A_STATEMENT = 2000


def fill_in_runners(apps: Any, _editor: Any) -> None:
    jobs = apps.get_model("ingest", "Job").objects.filter(pk=OuterRef("job_id")).exclude(runner="")
    own = jobs.exclude(runner__startswith="GitHub Actions").exclude(runner__startswith="Hosted Agent")
    measurements = apps.get_model("ingest", "Measurement").objects.filter(Exists(own), runner="")
    measurements.update(runner=Subquery(own.values("runner")))


def have_them_judged_again(apps: Any, _editor: Any) -> None:
    now = timezone.now()
    trends = apps.get_model("dashboards", "Trend").objects
    work = apps.get_model("ingest", "Work").objects
    part = apps.get_model("ingest", "WorkPart")
    for repository_id in sorted(set(trends.values_list("repository_id", flat=True))):
        named = {"kind": JUDGE_SERIES, "key": str(repository_id)}
        owed = {"repository_id": repository_id, "priority": ANALYSIS, "due_at": now, "leased_until": now}
        work.update_or_create(**named, defaults={"done": False}, create_defaults=owed)
        series_ids = trends.filter(repository_id=repository_id).values_list("pk", flat=True)
        part.objects.bulk_create([part(**named, part=str(pk)) for pk in series_ids], batch_size=ROWS_A_STATEMENT)


class Migration(migrations.Migration):
    dependencies = [("dashboards", "0035_machines_of_series"), ("ingest", "0021_measuring_machines")]

    operations = [
        migrations.RunPython(fill_in_runners, migrations.RunPython.noop),
        migrations.RunPython(have_them_judged_again, migrations.RunPython.noop),
    ]
