"""Marking regressions as intended, and undoing that."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from dashboards.benchmarks import findings
from dashboards.benchmarks.intended import Intentions, record_of
from dashboards.benchmarks.models import ChangeKind, IntendedChange, LevelChange
from dashboards.benchmarks.series import recent_points
from dashboards.events import IntentionsChanged
from dashboards.findings.actions import Remark, record
from dashboards.findings.models import Finding, Happening, Problem
from ingest.work.wiring import emit


def regressions_under(key: str) -> QuerySet[LevelChange]:
    """Those that began at one commit, whether or not they have a finding."""
    regressions = LevelChange.objects.filter(finding_key=key, kind=ChangeKind.REGRESSION)
    return regressions.select_related("series").order_by("at", "series_id")


@transaction.atomic
def mark(changes: Sequence[LevelChange], remark: Remark) -> list[LevelChange]:
    """They share a key. Returns those that were not marked yet: the others keep what was first said of them."""
    intentions = Intentions([changes[0].repository_id])
    unmarked = [change for change in changes if not intentions.cover(change)]
    for change in unmarked:
        points = recent_points([change.series_id]).points.get(change.series_id, [])
        intended = record_of(change, [point.at for point in points])
        intended.made_at = timezone.now()
        intended.author = remark.author
        intended.note = remark.text
        intended.link = remark.link
        intended.save()

    if unmarked:
        _follow_up(unmarked[0], Happening.INTENDED, remark)
    return unmarked


@transaction.atomic
def unmark(changes: Sequence[LevelChange], remark: Remark) -> None:
    """They share a key."""
    intentions = Intentions([changes[0].repository_id])
    if record_ids := [each.pk for change in changes for each in intentions.of(change).records]:
        IntendedChange.objects.filter(pk__in=record_ids).delete()
        # One that has closed may never open again, and must not go on saying that it is intended.
        Finding.objects.filter(key=changes[0].finding_key).update(hold="")
        Problem.objects.filter(key=changes[0].finding_key).update(hold="")
        _follow_up(changes[0], Happening.NOT_INTENDED, remark)


def _follow_up(change: LevelChange, what: Happening, remark: Remark) -> None:
    if problem := Problem.objects.filter(findings__key=change.finding_key).first():
        record(problem, what, remark)
    findings.hold_intended(change.repository_id)
    emit(IntentionsChanged(change.repository_id))
