"""An acknowledged regression was meant as intended, so it is now marked so for good, even if its date had passed."""

from typing import Any

from django.db import migrations
from django.utils import timezone

SAME_CHANGE_WITHIN = 4  # points


def _record(apps: Any, change: Any, mute: Any) -> None:
    points = apps.get_model("ingest", "Measurement").objects.filter(series_id=change.series_id, on_default=True)
    times = points.values_list("at", flat=True).distinct()
    earlier = times.filter(at__lt=change.at).order_by("-at")
    later = times.filter(at__gt=change.at).order_by("at")
    is_still_drifting = change.drift and change.is_open

    apps.get_model("dashboards", "IntendedChange").objects.create(
        series_id=change.series_id,
        repository_id=change.repository_id,
        earliest=min(earlier[:SAME_CHANGE_WITHIN], default=change.at),
        latest=max(later if is_still_drifting else later[:SAME_CHANGE_WITHIN], default=change.at),
        drift=change.drift,
        before=change.before,
        after=change.after,
        made_at=mute.made_at,
        author=mute.author,
        note=mute.note,
        link=mute.link,
    )


def _close(apps: Any, mute: Any) -> None:
    """As reread, so that the upgrade sends no message: a channel that is owed its closing hears it with other news."""
    now = timezone.now()
    problems = apps.get_model("dashboards", "Problem").objects.filter(key=mute.key)
    problems.update(silence="", silent_until=None)
    problems.filter(is_open=True).update(is_open=False, hold="intended", ending="reread", changed_at=now)

    findings = apps.get_model("dashboards", "Finding").objects.filter(key=mute.key, is_open=True)
    findings.update(is_open=False, hold="intended", changed_at=now)

    history = apps.get_model("dashboards", "HistoryEntry").objects
    history.filter(problem__key=mute.key, what="acknowledged").update(what="intended", until=None)


def carry_over(apps: Any, _editor: Any) -> None:
    mutes = apps.get_model("dashboards", "Mute").objects.filter(key__startswith="benchmark:", acknowledged=True)
    regressions = apps.get_model("dashboards", "LevelChange").objects.filter(kind="regression")
    for mute in mutes.order_by("id"):
        changes = list(regressions.filter(finding_key=mute.key).order_by("id"))
        for change in changes:
            _record(apps, change, mute)
        if changes:
            _close(apps, mute)


class Migration(migrations.Migration):
    dependencies = [("dashboards", "0013_intended_changes")]

    operations = [migrations.RunPython(carry_over, migrations.RunPython.noop)]
