"""Open findings of benchmarks and machines would otherwise keep their English lines until a new fact came.

Those of pools, outbreaks and syncs are written anew with every poll.
"""

from typing import Any

from django.db import migrations
from django.utils import timezone

JUDGE_SERIES = "series"
STUDY_MACHINES = "machines"
ANALYSIS = 60


def _owe(apps: Any, kind: str, key: str, repository_id: int | None) -> None:
    now = timezone.now()
    owed = {"repository_id": repository_id, "priority": ANALYSIS, "due_at": now, "leased_until": now}
    work = apps.get_model("ingest", "Work").objects
    work.update_or_create(kind=kind, key=key, defaults={"done": False}, create_defaults=owed)


def have_them_written_anew(apps: Any, _editor: Any) -> None:
    findings = apps.get_model("dashboards", "Finding").objects.filter(is_open=True)
    for repository_id in sorted(set(findings.filter(kind="benchmark").values_list("repository_id", flat=True))):
        _owe(apps, JUDGE_SERIES, str(repository_id), repository_id)
    if findings.filter(kind="runner").exists():
        _owe(apps, STUDY_MACHINES, "all", None)


class Migration(migrations.Migration):
    dependencies = [("dashboards", "0014_acknowledged_as_intended")]

    operations = [migrations.RunPython(have_them_written_anew, migrations.RunPython.noop)]
