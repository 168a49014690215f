"""Open problems would otherwise have no suspects until a new fact came."""

from typing import Any

from django.db import migrations
from django.utils import timezone

ANALYSIS = 60
# By the kind of a finding, the work that writes it anew for its repository.
JUDGES = {"broken": "tests", "job": "branches", "benchmark": "series"}
JUDGE_SCHEDULE = "schedule"


def _owe(apps: Any, kind: str, key: int, repository_id: int) -> None:
    now = timezone.now()
    owed = {"repository_id": repository_id, "priority": ANALYSIS, "due_at": now, "leased_until": now}
    work = apps.get_model("ingest", "Work").objects
    work.update_or_create(kind=kind, key=str(key), defaults={"done": False}, create_defaults=owed)


def have_them_written_anew(apps: Any, _editor: Any) -> None:
    findings = apps.get_model("dashboards", "Finding").objects.filter(is_open=True)
    for kind, group, repository_id in sorted(set(findings.values_list("kind", "group", "repository_id"))):
        if group.startswith("schedule:"):
            _owe(apps, JUDGE_SCHEDULE, int(group.removeprefix("schedule:")), repository_id)
        elif kind in JUDGES:
            _owe(apps, JUDGES[kind], repository_id, repository_id)


class Migration(migrations.Migration):
    dependencies = [("dashboards", "0032_inquiries")]

    operations = [migrations.RunPython(have_them_written_anew, migrations.RunPython.noop)]
