"""From a series' points to its trend and its changes of level."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import Exists, OuterRef

from dashboards.benchmarks.continuity import UNDONE_SHARE, finding_keys, overlooked, percent_left
from dashboards.benchmarks.detection import Shift
from dashboards.benchmarks.machines.allowance import on_nodes
from dashboards.benchmarks.machines.circumstances import Circumstance
from dashboards.benchmarks.machines.judging import Judged, judge
from dashboards.benchmarks.machines.terms import Excuse
from dashboards.benchmarks.machines.witnesses import Witnesses
from dashboards.benchmarks.models import OUT_OF_BOUNDS, ChangeKind, LevelChange, Status, Stop, Trend, WithdrawnChange
from dashboards.benchmarks.series import (
    Point,
    change_kind,
    is_past_limit,
    nearest_point,
    recent_points,
    settings_of,
)
from dashboards.benchmarks.steps.segmentation import MIN_HISTORY
from dashboards.benchmarks.vanished import told_among, vanished
from ingest.models import Run, Series

SPARK_POINTS = 40  # as many as a table's cell can show
NEWS_FOR = timedelta(days=30)  # after which an improvement, or a change of unknown direction, is just the level
HISTORY_AFTER = 30  # points; a small shift takes many to show, but one this old is history rather than news


class _State(NamedTuple):
    status: Status
    percent: float | None = None  # of the change behind the status


def rebuild(series_ids: Sequence[int], witnesses: Witnesses | None = None) -> set[int]:
    """Returns the workflows that measure these series, or did."""
    witnesses = witnesses or Witnesses()
    points, earlier = recent_points(series_ids)
    stored_changes = defaultdict(list)
    for change in LevelChange.objects.filter(series__in=series_ids):
        stored_changes[change.series_id].append(change)
    told_keys = told_among({change.finding_key for own in stored_changes.values() for change in own})
    stops = Stop.objects.in_bulk(series_ids)

    trends = []
    all_changes = []
    withdrawn = []
    for series in Series.objects.filter(pk__in=list(points)):
        own_points = on_nodes(points[series.pk])
        min_change = settings_of(series).min_change_percent / 100
        judged = judge(own_points, min_change, witnesses.peers_of(series, own_points))
        stored = stored_changes[series.pk]
        changes = _level_changes(series, judged.points, judged.detection.shifts, stored, judged.circumstances)
        lost = vanished(series, own_points, judged, changes, [each for each in stored if each.finding_key in told_keys])

        trend = _trend(series, own_points, judged, changes, stops.get(series.pk))
        trend.points += earlier.get(series.pk, 0)
        trends.append(trend)
        all_changes += [*changes, *lost.closed]
        withdrawn += lost.withdrawn

    _note_workflows(trends)
    workflow_ids = {trend.workflow_id for trend in trends} | {stop.workflow_id for stop in stops.values()}
    _replace(series_ids, trends, all_changes, withdrawn)
    return set(filter(None, workflow_ids))


def _note_workflows(trends: Sequence[Trend]) -> None:
    runs = Run.objects.filter(pk__in={trend.last_run_id for trend in trends if trend.last_run_id})
    workflow_ids = dict(runs.values_list("pk", "workflow_id"))
    for trend in trends:
        trend.workflow_id = workflow_ids.get(trend.last_run_id or 0)


@transaction.atomic
def _replace(
    series_ids: Sequence[int],
    trends: Sequence[Trend],
    changes: Sequence[LevelChange],
    withdrawn: Sequence[WithdrawnChange],
) -> None:
    Trend.objects.filter(series__in=series_ids).delete()
    LevelChange.objects.filter(series__in=series_ids).delete()
    Trend.objects.bulk_create(trends)
    LevelChange.objects.bulk_create(changes)

    found_again = LevelChange.objects.filter(series=OuterRef("series"), finding_key=OuterRef("finding_key"))
    WithdrawnChange.objects.filter(Exists(found_again), series__in=series_ids).delete()
    WithdrawnChange.objects.bulk_create(withdrawn)


def _level_changes(
    series: Series,
    points: Sequence[Point],
    shifts: Sequence[Shift],
    stored_changes: Sequence[LevelChange],
    circumstances: Sequence[Circumstance] = (),
) -> list[LevelChange]:
    keys = finding_keys(series.repository_id, points, shifts, stored_changes)

    changes = []
    for number, shift in enumerate(shifts):
        first = points[shift.index]
        circumstance = circumstances[number] if circumstances else Circumstance()
        previous = _last_number(points[: circumstance.stay.start if circumstance.stay else shift.index])
        is_undone = any(_undoes(later, shift) for later in shifts[number + 1 :])

        change = LevelChange(
            series=series,
            repository_id=series.repository_id,
            kind=change_kind(series, shift.before, shift.after),
            drift=shift.drift,
            is_open=not is_undone,
            at=first.at,
            confirmed_at=nearest_point(points, shift.index + HISTORY_AFTER).at,
            run_id=first.run_id,
            job_id=first.job_id,
            sha=first.sha,
            previous_run_id=previous.run_id,
            previous_sha=previous.sha,
            before=shift.before,
            after=shift.after,
            percent=shift.percent,
            margin=shift.margin,
            finding_key=keys[number],
            doubt=circumstance.doubt,
            machine=circumstance.machine,
        )
        changes.append(change)

    changes += overlooked(series, points, changes, stored_changes)
    return sorted(changes, key=lambda change: change.at)


def _last_number(points: Sequence[Point]) -> Point:
    return next(point for point in reversed(points) if point.value is not None)


def _undoes(later: Shift, shift: Shift) -> bool:
    share_left = (later.after - shift.before) / (shift.after - shift.before)
    return share_left <= UNDONE_SHARE


def _trend(
    series: Series, points: Sequence[Point], judged: Judged, changes: Sequence[LevelChange], stop: Stop | None
) -> Trend:
    state = _state(series, points, judged, changes)
    if stop and stop.last_at == points[-1].at and state.status not in (*OUT_OF_BOUNDS, Status.REGRESSION):
        state = _State(Status.REPLACED if stop.successor_id else Status.STOPPED)
    detection = judged.detection
    level = detection.present_level

    noise = None
    if level is not None and len(points) > MIN_HISTORY:
        noise = detection.noise_at(level)

    return Trend(
        series=series,
        repository_id=series.repository_id,
        name=str(series),
        search=str(series).lower(),
        status=state.status,
        rank=Status.values.index(state.status),
        percent=state.percent,
        points=len(points),
        last_at=points[-1].at,
        last_value=points[-1].value,
        level=level,
        noise=noise,
        spark=[_for_drawing(point.value) for point in points[-SPARK_POINTS:]],
        machines=judged.machines,
        last_run_id=points[-1].run_id,
        last_job_id=points[-1].job_id,
    )


def _for_drawing(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.5g}")


def _state(series: Series, points: Sequence[Point], judged: Judged, changes: Sequence[LevelChange]) -> _State:
    last = points[-1]
    if last.value is None:
        was_a_number = any(point.value is not None for point in points)
        return _State(Status.NAN if was_a_number else Status.STEADY)

    if is_past_limit(settings_of(series), last.value):
        return _State(Status.LIMIT)

    regressions = [change for change in changes if change.is_open_regression]
    if regressions:
        return _State(Status.REGRESSION, percent_left(regressions[-1], changes) or regressions[-1].percent)

    # A spell that is still going may yet prove to last.
    for spell in judged.machines.spells:
        if last.at in spell.times and change_kind(series, 0, spell.percent) != ChangeKind.IMPROVEMENT:
            return _State(Status.UNCONFIRMED, spell.percent)
        if spell.excuse == Excuse.LEFT_BEHIND and last.at - spell.last_at < NEWS_FOR:
            return _State(Status.UNCONFIRMED, spell.percent)

    unconfirmed = judged.detection.unconfirmed
    if unconfirmed and change_kind(series, unconfirmed.before, unconfirmed.after) != ChangeKind.IMPROVEMENT:
        return _State(Status.UNCONFIRMED, unconfirmed.percent)

    open_changes = [change for change in changes if change.is_open]
    if open_changes:
        newest = open_changes[-1]
        if last.at - newest.at < NEWS_FOR:
            return _State(Status(newest.kind), newest.percent)

    return _State(Status.STEADY)
