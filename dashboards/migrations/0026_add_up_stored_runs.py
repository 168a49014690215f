"""The runs that are already stored are added up for the workflows' pages."""

from datetime import UTC
from typing import Any

from django.db import migrations
from django.db.models.functions import TruncDate
from django.utils import timezone

ROLL_UP_WORKFLOW = "workflow-days"
ANNOUNCE = 80  # the priority


def owe_every_day(apps: Any, _editor: Any) -> None:
    now = timezone.now()
    work = apps.get_model("ingest", "Work")
    part = apps.get_model("ingest", "WorkPart")

    for workflow in apps.get_model("ingest", "Workflow").objects.order_by("id"):
        runs = workflow.run_set.annotate(day=TruncDate("created_at", tzinfo=UTC))
        identity = {"kind": ROLL_UP_WORKFLOW, "key": str(workflow.pk)}
        parts = [part(**identity, part=str(day)) for day in runs.values_list("day", flat=True).distinct()]
        if parts:
            part.objects.bulk_create(parts, batch_size=1000)
            owed = {"repository_id": workflow.repository_id, "priority": ANNOUNCE, "due_at": now, "leased_until": now}
            work.objects.update_or_create(**identity, defaults={"done": False}, create_defaults=owed)


class Migration(migrations.Migration):
    dependencies = [("dashboards", "0025_workflows")]

    operations = [migrations.RunPython(owe_every_day, migrations.RunPython.noop)]
