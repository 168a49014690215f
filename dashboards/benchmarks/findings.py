"""Regressions, grouped by the commit at which they began, and series that are out of bounds."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from django.db.models import Max, QuerySet
from django.utils import timezone

from dashboards.benchmarks.finding_keys import out_of_bounds_key
from dashboards.benchmarks.models import OUT_OF_BOUNDS, ChangeKind, LevelChange, Status, Trend
from dashboards.benchmarks.recovery import has_recovered
from dashboards.benchmarks.series import Point, recent_points, settings_of
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding
from dashboards.findings.publish import publish
from dashboards.kit import words
from dashboards.kit.scope import link
from dashboards.verdicts.differences import RunDifferences, between_commits, compare
from ingest.models import Repository, Run
from ingest.work.keys import Asker

ABANDONED_AFTER = timedelta(days=30)  # a series with no point for this long can never recover
MAX_EXPLAINED = 20  # the newest findings, whose commits are worth a request
MAX_OUT_OF_BOUNDS = 500  # each has its points read
MAX_LISTED = 4  # series in one finding's details
SMALLEST_MARGIN = 0.05  # percent; less would be shown as ± 0.0

# A finding weighs as much as its change, in percent. These stand in where there is no percentage.
FROM_ZERO_WEIGHT = 100
OUT_OF_BOUNDS_WEIGHT = 1000
FROM_ZERO_RANK = 1000  # within its finding, such a change leads all but a tenfold one


def differences_at(change: LevelChange, ask: bool = False) -> RunDifferences:
    """What differs between the runs on each side of a change. With `ask`, GitHub is asked for what is not yet known."""
    asker = Asker(series_id=change.series_id) if ask else None

    runs = Run.objects.select_related("workflow").in_bulk([change.previous_run_id, change.run_id])
    if len(runs) == 2:
        return compare(runs[change.previous_run_id], runs[change.run_id], change.job_id, asker)
    return between_commits(change.repository_id, change.previous_sha, change.sha, asker)


def describe_size(change: LevelChange) -> str:
    """As in "+10.0% ± 0.4 (10 ms → 11 ms)"."""
    before = words.quantity(change.before, change.series.unit)
    after = words.quantity(change.after, change.series.unit)
    if change.percent is None:
        return f"{before} → {after}"

    percent = words.signed(change.percent)
    if change.margin and change.margin >= SMALLEST_MARGIN:
        percent += f" ± {change.margin:.1f}"
    return f"{percent} ({before} → {after})"


def publish_for(repository: Repository) -> None:
    live_trends = Trend.objects.filter(repository=repository, last_at__gte=timezone.now() - ABANDONED_AFTER)
    findings = _regression_findings(live_trends) + _out_of_bounds_findings(live_trends)

    newest_point_at = live_trends.aggregate(at=Max("last_at"))["at"]
    publish(f"benchmarks:{repository.pk}", findings, newest_point_at, has_recovered)


def _regression_findings(trends: QuerySet[Trend]) -> list[Finding]:
    regressions = LevelChange.objects.filter(series__trend__in=trends, kind=ChangeKind.REGRESSION, is_open=True)

    by_key = defaultdict(list)
    for change in regressions.select_related("series").order_by("-at", "series_id"):
        if settings_of(change.series).alert:
            by_key[change.finding_key].append(change)

    findings = []
    for rank, (key, changes) in enumerate(by_key.items()):
        findings.append(_regression_finding(key, changes, explain=rank < MAX_EXPLAINED))
    return findings


def _regression_finding(key: str, changes: Sequence[LevelChange], explain: bool) -> Finding:
    largest_first = sorted(changes, key=lambda change: -abs(change.percent or FROM_ZERO_RANK))
    worst = largest_first[0]

    details = [f"{change.series}: {describe_size(change)}" for change in largest_first[:MAX_LISTED]]
    if len(changes) > MAX_LISTED:
        details.append(f"And {len(changes) - MAX_LISTED:,} more.")
    if explain and not worst.drift:
        details.append(f"What changed: {differences_at(worst, ask=True).sentence}.")

    workflow = Run.objects.filter(pk=worst.run_id or 0).values_list("workflow__name", flat=True).first()
    return Finding(
        key=key,
        kind=FindingKind.BENCHMARK,
        repository_id=worst.repository_id,
        workflow=workflow or "",
        subject=str(worst.series),
        title=_regression_title(worst, others=len(changes) - 1),
        details=details,
        next_step="See what changed, or acknowledge it as intended.",
        path=link("series", worst.series_id),
        weight=abs(worst.percent or FROM_ZERO_WEIGHT),
        began_at=worst.at,
        evidence_at=worst.confirmed_at,
    )


def _regression_title(worst: LevelChange, others: int) -> str:
    verb = "drifted" if worst.drift else "regressed"
    title = f"{worst.series} {verb} {words.signed(worst.percent)}"
    if others:
        title += f", with {words.count(others, 'other series', 'other series')}"
    return title


def _out_of_bounds_findings(trends: QuerySet[Trend]) -> list[Finding]:
    out_of_bounds = trends.filter(status__in=OUT_OF_BOUNDS).select_related("series")[:MAX_OUT_OF_BOUNDS]
    alerting = [trend for trend in out_of_bounds if settings_of(trend.series).alert]

    points = recent_points([trend.pk for trend in alerting]).points
    return [_out_of_bounds_finding(trend, points[trend.pk]) for trend in alerting if trend.pk in points]


def _out_of_bounds_finding(trend: Trend, points: Sequence[Point]) -> Finding:
    unit = trend.series.unit
    if trend.status == Status.NAN:
        title = f"{trend.name} turned NaN or infinite"
    else:
        title = f"{trend.name} is past its limit, at {words.quantity(trend.last_value, unit)}"

    began = _first_of_final_nans(points) or points[-1]
    commit = began.sha[:7] or "unknown"
    return Finding(
        key=out_of_bounds_key(trend.pk),
        kind=FindingKind.BENCHMARK,
        repository_id=trend.repository_id,
        subject=trend.name,
        title=title,
        details=[f"Its level was {words.quantity(trend.level, unit)}. Commit {commit}."],
        next_step="Open the run that measured it.",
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
