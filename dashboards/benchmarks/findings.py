"""Regressions, grouped by the commit at which they began, and series that are out of bounds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

from dashboards.benchmarks.diagnoses import of_out_of_bounds, of_regressions
from dashboards.benchmarks.finding_keys import out_of_bounds_key
from dashboards.benchmarks.intended import Intentions
from dashboards.benchmarks.leading import in_telling_order, told_subjects
from dashboards.benchmarks.machines.allowance import machines_of_series
from dashboards.benchmarks.machines.terms import Doubt
from dashboards.benchmarks.models import OUT_OF_BOUNDS, ChangeKind, LevelChange, Trend
from dashboards.benchmarks.ranges import change_path
from dashboards.benchmarks.recovery import has_recovered, why_closed
from dashboards.benchmarks.series import Point, recent_points, settings_of
from dashboards.benchmarks.titles import Title, titles_of
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding, Hold, Problem
from dashboards.findings.publish import publish, say_why_closed
from dashboards.kit.scope import link
from dashboards.suspects.inquiries import Inquiries
from ingest.models import Repository, Run

ABANDONED_AFTER = timedelta(days=30)  # a series with no point for this long can never recover
MAX_EXPLAINED = 20  # the newest findings, whose commits are worth a request
MAX_OUT_OF_BOUNDS = 500  # each has its points read

# A finding weighs as much as its change, in percent. These stand in where there is no percentage.
FROM_ZERO_WEIGHT = 100
OUT_OF_BOUNDS_WEIGHT = 1000


def publish_for(repository: Repository) -> None:
    live_trends = _live_trends(repository.pk)
    inquiries = Inquiries(repository.pk, _group(repository.pk))
    findings = _regression_findings(repository.pk, inquiries) + _out_of_bounds_findings(live_trends)

    newest_point_at = live_trends.aggregate(at=Max("last_at"))["at"]
    with transaction.atomic():
        inquiries.save()
        hold_intended(repository.pk)
        publish(_group(repository.pk), findings, newest_point_at, _ends_well)


def _ends_well(finding: Finding) -> bool:
    say_why_closed(finding, why_closed(finding))
    return has_recovered(finding)


def hold_intended(repository_id: int) -> None:
    """Marks the findings of which only intended regressions are left.

    They leave Today at once. The next analysis closes them, and the mark tells their channels why.
    """
    intentions = Intentions([repository_id])
    regressions = _open_regressions(repository_id)
    intended = {change.finding_key for change in regressions if intentions.cover(change)}
    intended -= {change.finding_key for change in regressions if not intentions.cover(change)}

    for finding in Finding.objects.filter(group=_group(repository_id), is_open=True):
        hold = Hold.INTENDED if finding.key in intended and not has_recovered(finding) else ""
        if hold != finding.hold:
            Finding.objects.filter(pk=finding.pk).update(hold=hold)
            Problem.objects.filter(findings=finding).update(hold=hold)


def _group(repository_id: int) -> str:
    return f"benchmarks:{repository_id}"


def _live_trends(repository_id: int) -> QuerySet[Trend]:
    return Trend.objects.filter(repository_id=repository_id, last_at__gte=timezone.now() - ABANDONED_AFTER)


def _open_regressions(repository_id: int) -> list[LevelChange]:
    """Those that may alert, newest first."""
    trends = _live_trends(repository_id)
    regressions = LevelChange.objects.filter(series__trend__in=trends, kind=ChangeKind.REGRESSION, is_open=True)
    in_order = regressions.select_related("series").order_by("-at", "series_id")
    return [change for change in in_order if settings_of(change.series).alert]


def _regression_findings(repository_id: int, inquiries: Inquiries) -> list[Finding]:
    intentions = Intentions([repository_id])
    by_key = defaultdict(list)
    for change in _open_regressions(repository_id):
        if not intentions.cover(change):
            by_key[change.finding_key].append(change)

    titles = titles_of(change.series for changes in by_key.values() for change in changes)
    told = told_subjects(_group(repository_id)) if by_key else {}
    findings = []
    for rank, (key, changes) in enumerate(by_key.items()):
        in_order = in_telling_order(changes, told.get(key))
        findings.append(_regression_finding(key, in_order, titles, inquiries, explain=rank < MAX_EXPLAINED))
    return findings


def _regression_finding(
    key: str, largest_first: Sequence[LevelChange], titles: Mapping[int, Title], inquiries: Inquiries, explain: bool
) -> Finding:
    worst = largest_first[0]

    workflow = Run.objects.filter(pk=worst.run_id or 0).values_list("workflow__name", flat=True).first()
    return Finding(
        key=key,
        kind=FindingKind.BENCHMARK,
        repository_id=worst.repository_id,
        workflow=workflow or "",
        subject=str(worst.series),
        diagnosis=of_regressions(largest_first, explain, inquiries, titles),
        path=change_path(worst),
        weight=abs(worst.percent or FROM_ZERO_WEIGHT),
        # It was told as perhaps a new machine's, so that an earlier machine shows it is news.
        fingerprint=worst.doubt if worst.doubt == Doubt.UNPLACED else "",
        began_at=_earliest_start(worst),
        evidence_at=worst.confirmed_at,
    )


def _earliest_start(change: LevelChange) -> datetime:
    if change.doubt != Doubt.UNPLACED:
        return change.at
    speeds = machines_of_series(change.series_id).speeds
    return next((speed.since for speed in speeds if speed.machine == change.machine), change.at)


def _out_of_bounds_findings(trends: QuerySet[Trend]) -> list[Finding]:
    out_of_bounds = trends.filter(status__in=OUT_OF_BOUNDS).select_related("series")[:MAX_OUT_OF_BOUNDS]
    alerting = [trend for trend in out_of_bounds if settings_of(trend.series).alert]

    points = recent_points([trend.pk for trend in alerting]).points
    titles = titles_of(trend.series for trend in alerting)
    return [_out_of_bounds_finding(each, points[each.pk], titles[each.pk]) for each in alerting if each.pk in points]


def _out_of_bounds_finding(trend: Trend, points: Sequence[Point], title: Title) -> Finding:
    began = _first_of_final_nans(points) or points[-1]
    return Finding(
        key=out_of_bounds_key(trend.pk),
        kind=FindingKind.BENCHMARK,
        repository_id=trend.repository_id,
        subject=trend.name,
        diagnosis=of_out_of_bounds(trend, began, title.text),
        path=link("series", trend.pk),
        weight=OUT_OF_BOUNDS_WEIGHT,
        began_at=began.at,
        evidence_at=trend.last_at,
    )


def _first_of_final_nans(points: Sequence[Point]) -> Point | None:
    first = None
    for point in reversed(points):
        if point.value is not None:
            break
        first = point
    return first
