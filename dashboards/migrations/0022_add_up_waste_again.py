"""Stored days do not say which logs and steps they lacked. Each is marked so until it is rolled up again.

A day whose jobs were pruned keeps its roll-ups, and so its mark.
"""

from datetime import UTC
from typing import Any

from django.db import migrations
from django.utils import timezone

ROLL_UP_QUEUE = "queue-days"
ROLL_UP = 50
ROWS_A_STATEMENT = 1000


def mark_days(apps: Any, _editor: Any) -> None:
    gap_day = apps.get_model("dashboards", "GapDay")
    marks = []
    for day in apps.get_model("dashboards", "PoolDay").objects.filter(busy_s__gt=0).iterator():
        place = {"repository_id": day.repository_id, "day": day.day, "pool": day.pool}
        marks.append(gap_day(**place, gap="unrecorded", jobs=day.jobs, seconds=day.busy_s))
    gap_day.objects.bulk_create(marks, batch_size=ROWS_A_STATEMENT)


def owe_roll_ups(apps: Any, _editor: Any) -> None:
    work = apps.get_model("ingest", "Work").objects
    part = apps.get_model("ingest", "WorkPart")
    now = timezone.now()

    for repository in apps.get_model("ingest", "Repository").objects.all():
        oldest = repository.job_set.order_by("created_at").values_list("created_at", flat=True).first()
        if not oldest:
            continue

        key = str(repository.pk)
        days = repository.repositoryday_set.filter(day__gte=oldest.astimezone(UTC).date()).values_list("day", flat=True)
        part.objects.bulk_create(part(kind=ROLL_UP_QUEUE, key=key, part=day.isoformat()) for day in days)
        owed = {"repository_id": repository.pk, "priority": ROLL_UP, "due_at": now, "leased_until": now}
        work.update_or_create(kind=ROLL_UP_QUEUE, key=key, defaults={"done": False}, create_defaults=owed)


class Migration(migrations.Migration):
    dependencies = [("dashboards", "0021_waste_gaps_and_nodes")]

    operations = [
        migrations.RunPython(mark_days, migrations.RunPython.noop),
        migrations.RunPython(owe_roll_ups, migrations.RunPython.noop),
    ]
