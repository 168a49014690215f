"""Check runs, jobs that were left unfinished and jobs that no runner acquired are asked about again."""

from django.db import migrations
from django.utils import timezone

LISTING = 110  # the priority


def owe_revisits(apps, _schema_editor):
    now = timezone.now()
    work = apps.get_model("ingest", "Work")
    for repository_id in apps.get_model("ingest", "Repository").objects.values_list("id", flat=True):
        work.objects.create(
            kind="revisit",
            key=str(repository_id),
            repository_id=repository_id,
            priority=LISTING,
            due_at=now,
            leased_until=now,
        )


class Migration(migrations.Migration):
    dependencies = [
        ("ingest", "0009_fewer_requests"),
    ]

    operations = [migrations.RunPython(owe_revisits, migrations.RunPython.noop)]
