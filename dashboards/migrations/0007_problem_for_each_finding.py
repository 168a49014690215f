"""Each stored finding becomes a problem, with what the channels were told of it and what people said.

Findings with one cause are joined once their analyses have run again.
"""

from typing import Any

from django.db import migrations
from django.utils import timezone

_SAME_NAMES = ("repository_id", "key", "kind", "subject", "title", "weight", "began_at", "evidence_at", "fingerprint")
_LIFE = ("is_open", "changed_at", "openings", "told_open", "told_fingerprint", "told_at")


def _untranslated(text: str) -> dict[str, str]:
    return {"en": text, "zh": text}


def _heard_by(alerts: Any) -> list[str]:
    last_events = dict(alerts.order_by("id").values_list("channel", "event"))
    return sorted(channel for channel, event in last_events.items() if event != "resolved")


def make_problems(apps: Any, _editor: Any) -> None:
    alerts = apps.get_model("dashboards", "Alert").objects
    history = apps.get_model("dashboards", "HistoryEntry").objects
    problems = apps.get_model("dashboards", "Problem").objects
    mutes = apps.get_model("dashboards", "Mute").objects.in_bulk(field_name="key")

    for finding in apps.get_model("dashboards", "Finding").objects.order_by("id"):
        mute = mutes.get(finding.key)
        finding.cause = finding.key
        finding.has_recovered = not finding.is_open
        finding.diagnosis = {
            "title": _untranslated(finding.title),
            "remarks": [_untranslated(line) for line in finding.details if line],
            "next_step": _untranslated(finding.next_step),
        }
        # A muted test is in quarantine, which is a state of its own.
        if mute and not mute.acknowledged and finding.key.startswith("test:"):
            finding.hold = "quarantined" if mute.until is None or mute.until > timezone.now() else ""
            mute = None

        silence = "" if not mute else "acknowledged" if mute.acknowledged else "muted"
        finding.problem = problems.create(
            **{name: getattr(finding, name) for name in (*_SAME_NAMES, *_LIFE)},
            cause=finding.cause,
            diagnosis=finding.diagnosis,
            hold=finding.hold,
            workflows=[finding.workflow] if finding.workflow else [],
            area_path=finding.path,
            ways=[finding.fingerprint],
            ending="" if finding.is_open else "recovered",
            silence=silence,
            silent_until=mute.until if mute else None,
            heard_by=_heard_by(alerts.filter(key=finding.key)) if finding.told_open else [],
        )
        finding.save()

        opened_at = finding.openings[-1] if finding.openings else finding.began_at
        history.create(problem=finding.problem, at=opened_at, what="opened", text=finding.title)
        if mute:
            said = {"author": mute.author, "text": mute.note, "link": mute.link, "until": mute.until}
            history.create(problem=finding.problem, at=mute.made_at or timezone.now(), what=silence, **said)


class Migration(migrations.Migration):
    dependencies = [("dashboards", "0006_problems")]

    operations = [migrations.RunPython(make_problems, migrations.RunPython.noop)]  # restoring goes back, while empty
