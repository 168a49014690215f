"""Work that was owed in the first format: its waits were counted as tries, and its questions had other keys."""

import json

from django.db import migrations
from django.db.models import F


def carry_over(apps, _schema_editor):
    work = apps.get_model("ingest", "Work").objects
    work.filter(error="").update(waits=F("tries"), tries=0)
    work.filter(essential=False).exclude(error="").update(set_aside=True)

    for row in work.filter(kind="lookup"):
        repository_id, question, (workflow_id, _scheduled, variant_ids, series_ids) = json.loads(row.key)
        asker = [workflow_id, min(variant_ids, default=None), min(series_ids, default=None)]
        row.key = json.dumps([repository_id, question, asker], separators=(",", ":"), ensure_ascii=False)
        row.save(update_fields=["key"])


class Migration(migrations.Migration):
    dependencies = [("ingest", "0002_work_outcomes")]

    # Only an empty database is ever taken back, to restore an older backup into it.
    operations = [migrations.RunPython(carry_over, migrations.RunPython.noop)]
