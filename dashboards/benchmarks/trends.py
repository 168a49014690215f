"""From a series' points to its trend and its changes of level."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from django.db import transaction

from dashboards.benchmarks.continuity import UNDONE_SHARE, finding_keys, overlooked
from dashboards.benchmarks.detection import Detection, Shift
from dashboards.benchmarks.models import ChangeKind, LevelChange, Status, Trend
from dashboards.benchmarks.segmentation import MIN_HISTORY
from dashboards.benchmarks.series import (
    Point,
    change_kind,
    detection_of,
    is_past_limit,
    nearest_point,
    recent_points,
    settings_of,
)
from ingest.models import Series

SPARK_POINTS = 40  # as many as a table's cell can show
NEWS_FOR = timedelta(days=30)  # after which an improvement, or a change of unknown direction, is just the level
HISTORY_AFTER = 30  # points; a small shift takes many to show, but one this old is history rather than news


class _State(NamedTuple):
    status: Status
    percent: float | None = None  # of the change behind the status


def rebuild(series_ids: Sequence[int]) -> None:
    points, earlier = recent_points(series_ids)
    stored_changes = defaultdict(list)
    for change in LevelChange.objects.filter(series__in=series_ids):
        stored_changes[change.series_id].append(change)

    trends = []
    all_changes = []
    for series in Series.objects.filter(pk__in=list(points)):
        own_points = points[series.pk]
        detection = detection_of(series, own_points)
        changes = _level_changes(series, own_points, detection.shifts, stored_changes[series.pk])
        trend = _trend(series, own_points, detection, changes)
        trend.points += earlier.get(series.pk, 0)
        trends.append(trend)
        all_changes.extend(changes)

    with transaction.atomic():
        Trend.objects.filter(series__in=series_ids).delete()
        LevelChange.objects.filter(series__in=series_ids).delete()
        Trend.objects.bulk_create(trends)
        LevelChange.objects.bulk_create(all_changes)


def _level_changes(
    series: Series,
    points: Sequence[Point],
    shifts: Sequence[Shift],
    stored_changes: Sequence[LevelChange],
) -> list[LevelChange]:
    keys = finding_keys(series.repository_id, points, shifts, stored_changes)

    changes = []
    for number, shift in enumerate(shifts):
        first = points[shift.index]
        previous = _last_number(points[: shift.index])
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
        )
        changes.append(change)

    changes += overlooked(series, points, changes, stored_changes)
    return sorted(changes, key=lambda change: change.at)


def _last_number(points: Sequence[Point]) -> Point:
    return next(point for point in reversed(points) if point.value is not None)


def _undoes(later: Shift, shift: Shift) -> bool:
    share_left = (later.after - shift.before) / (shift.after - shift.before)
    return share_left <= UNDONE_SHARE


def _trend(series: Series, points: Sequence[Point], detection: Detection, changes: Sequence[LevelChange]) -> Trend:
    state = _state(series, points, detection, changes)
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
    )


def _for_drawing(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.5g}")


def _state(series: Series, points: Sequence[Point], detection: Detection, changes: Sequence[LevelChange]) -> _State:
    last = points[-1]
    if last.value is None:
        was_a_number = any(point.value is not None for point in points)
        return _State(Status.NAN if was_a_number else Status.STEADY)

    if is_past_limit(settings_of(series), last.value):
        return _State(Status.LIMIT)

    regressions = [change for change in changes if change.is_open_regression]
    if regressions:
        return _State(Status.REGRESSION, regressions[-1].percent)

    unconfirmed = detection.unconfirmed
    if unconfirmed and change_kind(series, unconfirmed.before, unconfirmed.after) != ChangeKind.IMPROVEMENT:
        return _State(Status.UNCONFIRMED, unconfirmed.percent)

    open_changes = [change for change in changes if change.is_open]
    if open_changes:
        newest = open_changes[-1]
        if last.at - newest.at < NEWS_FOR:
            return _State(Status(newest.kind), newest.percent)

    return _State(Status.STEADY)
