"""The pushes that an earlier release stored are timed too."""

from datetime import UTC
from typing import Any

from django.db import migrations
from django.db.models.functions import TruncDate
from django.utils import timezone

TIME_PUSHES = "push-days"
ANNOUNCE = 80


def have_them_timed(apps: Any, _editor: Any) -> None:
    now = timezone.now()
    work = apps.get_model("ingest", "Work")
    runs = apps.get_model("ingest", "Run").objects.filter(on_default=False)
    days = runs.values_list("repository_id", TruncDate("created_at", tzinfo=UTC)).distinct()
    owed = {"kind": TIME_PUSHES, "priority": ANNOUNCE, "due_at": now, "leased_until": now}
    rows = [work(key=f"{repository_id} {day}", repository_id=repository_id, **owed) for repository_id, day in days]
    work.objects.bulk_create(rows, ignore_conflicts=True)


class Migration(migrations.Migration):
    dependencies = [("dashboards", "0023_timed_pushes")]

    operations = [migrations.RunPython(have_them_timed, migrations.RunPython.noop)]
