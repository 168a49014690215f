"""Regressions, grouped by the commit at which they began."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta

from django.db.models import Max
from django.utils import timezone

from dashboards.benchmarks.models import LevelChange, Status, Trend
from dashboards.benchmarks.recovery import has_recovered
from dashboards.benchmarks.series import Point, default_points, settings_of
from dashboards.findings.models import Finding, FindingKind
from dashboards.findings.publish import publish
from dashboards.kit import words
from dashboards.kit.scope import link
from dashboards.verdicts.differences import RunDifferences, between_commits, compare
from ingest.models import Repository, Run
from ingest.work.keys import Asker

ABANDONED_AFTER = timedelta(days=30)  # a series with no point for this long can never recover
ASKED_ABOUT = 20  # the newest groups, whose commits are worth a request


def what_changed(change: LevelChange, ask: bool = False) -> RunDifferences:
    asker = Asker(series_id=change.series_id) if ask else None
    runs = Run.objects.select_related("workflow").in_bulk([change.previous_run_id, change.run_id])
    if len(runs) == 2:
        return compare(runs[change.previous_run_id], runs[change.run_id], change.job_id, asker)
    return between_commits(change.repository_id, change.previous_sha, change.sha, asker)


def size(change: LevelChange) -> str:
    levels = " → ".join(words.quantity(value, change.series.unit) for value in (change.before, change.after))
    margin = f" ± {change.margin:.1f}" if change.margin and change.margin >= 0.05 else ""
    return levels if change.percent is None else f"{words.signed(change.percent)}{margin} ({levels})"


def publish_for(repository: Repository) -> None:
    live = Trend.objects.filter(repository=repository, last_at__gte=timezone.now() - ABANDONED_AFTER)
    regressions = LevelChange.objects.filter(series__trend__in=live, kind="regression", is_open=True).select_related(
        "series"
    )
    groups = defaultdict(list)
    for change in regressions.order_by("-at", "series_id"):
        if settings_of(change.series).alert:
            groups[change.finding_key].append(change)
    found = [_regression(key, changes, rank < ASKED_ABOUT) for rank, (key, changes) in enumerate(groups.items())]
    broken = [
        t
        for t in live.filter(status__in=(Status.NAN, Status.LIMIT)).select_related("series")[:500]
        if settings_of(t.series).alert
    ]
    points = default_points([trend.pk for trend in broken])
    found += [_out_of_bounds(trend, points[trend.pk]) for trend in broken if trend.pk in points]
    publish(f"benchmarks:{repository.pk}", found, live.aggregate(at=Max("last_at"))["at"], has_recovered)


def _regression(key: str, changes: Sequence[LevelChange], explain: bool) -> Finding:
    changes = sorted(changes, key=lambda change: -abs(change.percent or 1000))
    worst, more = changes[0], len(changes) - 1
    what = "drifted" if worst.drift else "regressed"
    details = [f"{change.series}: {size(change)}" for change in changes[:4]] + [f"And {more - 3:,} more."] * (more > 3)
    if explain and not worst.drift:
        details.append(f"What changed: {what_changed(worst, ask=True).sentence}.")
    run = Run.objects.filter(pk=worst.run_id or 0).values_list("workflow__name", flat=True)
    return Finding(
        key=key,
        kind=FindingKind.BENCHMARK,
        repository_id=worst.repository_id,
        workflow=run.first() or "",
        subject=str(worst.series),
        title=f"{worst.series} {what} {words.signed(worst.percent)}"
        + (f", with {words.count(more, 'other series', 'other series')}" if more else ""),
        details=details,
        next_step="See what changed, or acknowledge it as intended.",
        path=link("series", worst.series_id),
        weight=abs(worst.percent or 100),
        began_at=worst.at,
        evidence_at=worst.confirmed_at,
    )


def _out_of_bounds(trend: Trend, points: Sequence[Point]) -> Finding:
    value = words.quantity(trend.last_value, trend.series.unit)
    first = next((n + 1 for n in range(len(points) - 1, -1, -1) if points[n].value is not None), 0)
    began = points[min(first, len(points) - 1)]
    return Finding(
        key=f"bounds:{trend.pk}",
        kind=FindingKind.BENCHMARK,
        repository_id=trend.repository_id,
        subject=trend.name,
        title=f"{trend.name} turned NaN or infinite"
        if trend.status == Status.NAN
        else f"{trend.name} is past its limit, at {value}",
        details=[
            f"Its level was {words.quantity(trend.level, trend.series.unit)}. Commit {began.sha[:7] or 'unknown'}."
        ],
        next_step="Open the run that measured it.",
        path=link("series", trend.pk),
        weight=1000,
        began_at=began.at,
        evidence_at=trend.last_at,
    )
