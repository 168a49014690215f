"""What a job's recent passes show: which of them skip the real work, and whether it or a step became slower."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date, datetime
from statistics import fmean
from typing import NamedTuple

from django.db import transaction
from django.db.models import QuerySet

from dashboards.workflows import packing
from dashboards.workflows.models import JobDay, Slowdown, WorkflowJob
from dashboards.workflows.shortcuts import shortcuts_over_time
from dashboards.workflows.slowdowns import LEAST_POINTS, Point, Rise, rises
from ingest.models import Run
from ingest.models.base import content_id

STUDIED_DAYS = 90  # the newest on which it ran
MAX_POINTS = 600
BRANCHES_A_DAY = 8  # off the default branch, so that the points reach back for weeks
CURRENT_DAYS = 14  # if the default branch has not run it on the last of this many days, it has stopped


class _Pass(NamedTuple):
    day: date
    place: int  # among its day's
    on_default: bool
    steps_mark: int
    point: Point


def study(job: WorkflowJob) -> None:
    days = JobDay.objects.filter(job=job).order_by("-day")
    rows = list(days.values_list("day", "shapes", "timings", "passes", named=True)[:STUDIED_DAYS])
    shortcuts = shortcuts_over_time({row.day: row.shapes for row in rows})

    passes: list[_Pass] = []
    for row in reversed(rows):
        passes += _passes(row.day, row.timings, row.passes, set(shortcuts))
    on_default = _runs_on_default(passes)
    chosen = [each for each in passes if each.on_default] if on_default else _of_many_branches(passes)
    runs = _by_run(chosen)[-MAX_POINTS:]

    judged = content_id(runs)
    if judged == job.judged and shortcuts == job.shortcuts:
        return

    found = [_slowdown(job, step, rise, on_default) for step, rise in _rises(days, runs, on_default)]
    with transaction.atomic():
        WorkflowJob.objects.filter(pk=job.pk).update(shortcuts=shortcuts, judged=judged)
        Slowdown.objects.filter(job=job).delete()
        Slowdown.objects.bulk_create(found)


def _passes(day: date, timings: bytes | memoryview, places: bytes | memoryview, shortcuts: set[int]) -> Iterator[_Pass]:
    pairs = zip(
        packing.unpack(timings, packing.TIMING).tolist(), packing.unpack(places, packing.PASS).tolist(), strict=True
    )
    for place, ((seconds, shape), (run, at, on_default, branch, pool, machine, steps)) in enumerate(pairs):
        if shape not in shortcuts:
            yield _Pass(day, place, on_default, steps, Point(seconds, run, at, branch, pool, machine))


def _runs_on_default(passes: Sequence[_Pass]) -> bool:
    """Often enough to judge by, unless there is nothing else."""
    on_default = [each for each in passes if each.on_default]
    if len(on_default) == len(passes):
        return True
    runs = {each.point.run for each in on_default}
    return len(runs) >= 2 * LEAST_POINTS and (passes[-1].day - on_default[-1].day).days <= CURRENT_DAYS


def _of_many_branches(passes: Sequence[_Pass]) -> list[_Pass]:
    """The first run of each branch on each day, so that one busy pull request cannot make a level."""
    first_runs: dict[date, dict[int, int]] = defaultdict(dict)
    chosen = []
    for each in passes:
        of_day = first_runs[each.day]
        if len(of_day) < BRANCHES_A_DAY and not each.on_default:
            of_day.setdefault(each.point.branch, each.point.run)
        if of_day.get(each.point.branch) == each.point.run:
            chosen.append(each)
    return chosen


def _by_run(passes: Sequence[_Pass]) -> list[list[_Pass]]:
    """A run has several passes of a job that has shards."""
    runs = defaultdict(list)
    for each in passes:
        runs[each.point.run].append(each)
    return list(runs.values())


def _rises(days: QuerySet[JobDay], runs: Sequence[Sequence[_Pass]], on_default: bool) -> Iterator[tuple[str, Rise]]:
    """Each with the name of its step, which is empty for the whole job."""
    if len(runs) < 2 * LEAST_POINTS:
        return

    whole = {(each.day, each.place): each.point.seconds for passes in runs for each in passes}
    series: dict[str, dict[tuple[date, int], float]] = defaultdict(dict, {"": whole})
    for day, steps in days.filter(day__gte=runs[0][0].day).values_list("day", "steps"):
        for step in steps:
            if step.name:
                places = ((day, place) for place in step.in_passes)
                series[step.name].update(zip(places, step.seconds, strict=True))

    for name, seconds in series.items():
        for rise in rises(_points(runs, seconds), on_default):
            yield name, rise


def _points(runs: Sequence[Sequence[_Pass]], seconds: Mapping[tuple[date, int], float]) -> list[Point]:
    points = []
    for passes in runs:
        known = [seconds[each.day, each.place] for each in passes if (each.day, each.place) in seconds]
        if known:
            points.append(Point(fmean(known), *passes[0].point[1:]))
    return points


def _slowdown(job: WorkflowJob, step: str, rise: Rise, on_default: bool) -> Slowdown:
    bounds = Run.objects.filter(pk__in=(rise.last_quick.run, rise.first_slow.run), on_default=True)
    shas = dict(bounds.values_list("id", "sha"))
    return Slowdown(
        repository_id=job.repository_id,
        job=job,
        step=step,
        before_s=rise.before_s,
        after_s=rise.after_s,
        last_quick_at=datetime.fromtimestamp(rise.last_quick.at, UTC),
        first_slow_at=datetime.fromtimestamp(rise.first_slow.at, UTC),
        on_default=on_default,
        before_sha=shas.get(rise.last_quick.run, ""),
        after_sha=shas.get(rise.first_slow.run, ""),
        is_gradual=rise.is_gradual,
        moved=rise.moved,
    )
