"""The stored fleets would otherwise keep their old figures until a new job came."""

from typing import Any

from django.db import migrations, models
from django.utils import timezone

STUDY_MACHINES = "machines"  # the replay follows it
ANALYSIS = 60


def have_them_replayed(apps: Any, _editor: Any) -> None:
    if not apps.get_model("dashboards", "PoolDay").objects.exists():
        return
    now = timezone.now()
    owed = {"priority": ANALYSIS, "due_at": now, "leased_until": now}
    work = apps.get_model("ingest", "Work").objects
    work.update_or_create(kind=STUDY_MACHINES, key="all", defaults={"done": False}, create_defaults=owed)


class Migration(migrations.Migration):
    dependencies = [("dashboards", "0026_add_up_stored_runs")]

    operations = [
        migrations.AddField(model_name="fleet", name="capacity", field=models.JSONField(null=True)),
        migrations.AddField(model_name="fleet", name="is_shared", field=models.BooleanField(default=True)),
        migrations.RunPython(have_them_replayed, migrations.RunPython.noop),
    ]
