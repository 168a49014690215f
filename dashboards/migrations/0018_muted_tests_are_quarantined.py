"""A muted test was in quarantine, and stays there. An acknowledged one stays silent, even if it had no finding yet."""

from typing import Any

from django.db import migrations
from django.utils import timezone

_TEST_KEY = "test:"


def _quarantine(apps: Any, mute: Any, test: Any) -> None:
    apps.get_model("dashboards", "Stay").objects.create(
        repository_id=test.repository_id,
        test=test,
        entered_at=mute.made_at,
        decided_at=mute.made_at or timezone.now(),
        until=mute.until,
        author=mute.author,
        note=mute.note,
        link=mute.link,
    )


def _acknowledge_ahead(apps: Any, mute: Any, test: Any) -> None:
    """A problem that is over and still silenced is taken up again when its cause comes."""
    at = mute.made_at or timezone.now()
    title = f"{test.name} was acknowledged before it was found to be flaky or broken"
    problem = apps.get_model("dashboards", "Problem").objects.create(
        repository_id=test.repository_id,
        cause=mute.key,
        key=mute.key,
        kind="flaky",
        subject=test.name,
        title=title,
        diagnosis={
            "title": {"en": title, "zh": f"{test.name} 在被判定为不稳定或持续失败之前已被确认"},
            "tests": [{"id": test.pk, "name": test.name}],
            "test_count": 1,
        },
        area_path=f"/tests/{test.pk}",
        began_at=at,
        evidence_at=at,
        changed_at=at,
        is_open=False,
        ending="withdrawn",
        silence="acknowledged",
        silent_until=mute.until,
    )
    apps.get_model("dashboards", "HistoryEntry").objects.create(
        problem=problem,
        at=at,
        what="acknowledged",
        author=mute.author,
        text=mute.note,
        link=mute.link,
        until=mute.until,
    )


def move_mutes_of_tests(apps: Any, _editor: Any) -> None:
    tests = apps.get_model("ingest", "Test").objects
    findings = apps.get_model("dashboards", "Finding").objects

    for mute in apps.get_model("dashboards", "Mute").objects.filter(key__startswith=_TEST_KEY).order_by("id"):
        test = tests.filter(pk=mute.key.removeprefix(_TEST_KEY)).first()
        # The key was stored as it was sent, so one test may have two, as in test:7 and test:07.
        if test and not mute.acknowledged and not test.stays.exists():
            _quarantine(apps, mute, test)
        elif test and mute.acknowledged and not findings.filter(key=mute.key).exists():
            _acknowledge_ahead(apps, mute, test)


class Migration(migrations.Migration):
    dependencies = [("dashboards", "0017_quarantine")]

    operations = [migrations.RunPython(move_mutes_of_tests, migrations.RunPython.noop)]
