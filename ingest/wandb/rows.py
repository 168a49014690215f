"""Runs into rows, their places, and their summaries as measurements. Each call leaves all three in agreement."""

import math
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from statistics import fmean
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from ingest.events import SeriesChanged, TrainingChanged, TrainingWanted
from ingest.models import Run, TrainingRun, WandbProject
from ingest.models.base import batches, content_id
from ingest.models.training import TrainingState
from ingest.parsers.patterns import Pattern
from ingest.parsers.types import Metric
from ingest.results.launches import clean
from ingest.results.measurement_rows import replace_measurements
from ingest.results.origin import Origin
from ingest.wandb import evidence, placing
from ingest.wandb.client import RunPayload
from ingest.wandb.config import Wandb
from ingest.wandb.contents import MAX_SUMMARIES
from ingest.wandb.experiments import Experiment, experiments_of, metric_of
from ingest.wandb.placing import Place
from ingest.work.wiring import emit

MAX_TAGS = 50
MAX_RUNS_A_PLACE = 300
MAX_EXPERIMENTS = 20  # of one place
PLACED_AT_ONCE = 200
LISTED_FIELDS = ("title", "reported_state", "tags", "commit", "short_sha", "created_at", "heartbeat_at")
_SHA = Pattern(r"[0-9a-f]{7,64}")


class _Point(NamedTuple):
    """Runs that share this give each of their experiments' series one measurement."""

    at: datetime
    on_default: bool
    pull_request: int | None
    sha: str
    ci_run_id: int | None


def _point_of(place: Place) -> _Point | None:
    return _Point(place.at, place.on_default, place.pull_request, place.sha, place.ci_run_id) if place.at else None


def run_id(project: WandbProject, name: str) -> int:
    return content_id(project.pk, name)


def row_of(project: WandbProject, payload: RunPayload) -> TrainingRun:
    name = clean(payload.name)
    tags = sorted(clean(tag) for tag in (payload.tags or [])[:MAX_TAGS])
    commit = (payload.commit or "").lower()
    if not _SHA.fullmatch(commit):
        commit = ""
    return TrainingRun(
        id=run_id(project, name),
        project=project,
        name=name,
        title=clean(payload.display_name or ""),
        reported_state=clean(payload.state or "unknown").lower(),
        tags=tags,
        commit=commit,
        short_sha=(commit or placing.commit_in(tags))[: placing.SHORT_SHA],
        created_at=payload.created_at,
        heartbeat_at=payload.heartbeat_at,
    )


def lock(project: WandbProject) -> None:
    """Listing, fetching and placing may run side by side."""
    list(WandbProject.objects.select_for_update(no_key=True).filter(pk=project.pk).values_list("pk"))


@transaction.atomic
def store_listed(project: WandbProject, settings: Wandb, payloads: Sequence[RunPayload]) -> None:
    lock(project)
    listed = {row.pk: row for row in (row_of(project, payload) for payload in payloads)}
    stored = project.runs.only(*LISTED_FIELDS).in_bulk(list(listed))
    changed = [row for row in listed.values() if row.pk not in stored or _has_moved_on(stored[row.pk], row)]
    TrainingRun.objects.bulk_create(changed, update_conflicts=True, unique_fields=["id"], update_fields=LISTED_FIELDS)

    ids = [row.pk for row in changed]
    project.runs.filter(pk__in=ids, at__isnull=False).update(next_fetch_at=timezone.now(), tries=0)
    settle(project, settings, ids)


def _has_moved_on(before: TrainingRun, now: TrainingRun) -> bool:
    return (before.reported_state, before.tags, before.commit) != (now.reported_state, now.tags, now.commit)


def settle(project: WandbProject, settings: Wandb, ids: Sequence[int], were_read: bool = False) -> None:
    """Places these runs, and measures anew wherever one came, went or was read."""
    for batch in batches(ids, PLACED_AT_ONCE):
        with transaction.atomic():
            lock(project)
            runs = list(project.runs.filter(pk__in=batch).defer("settings", "summary", "curves"))
            _settle(project, settings, runs, were_read)


def _settle(project: WandbProject, settings: Wandb, runs: Sequence[TrainingRun], were_read: bool) -> None:
    touched = set()
    for run, place in zip(runs, _places(project, settings, runs), strict=True):
        before = Place._make(getattr(run, name) for name in Place._fields)
        if place != before:
            is_owed = place.at and (run.next_fetch_at or run.state == TrainingState.UNREAD or not before.at)
            next_fetch_at = timezone.now() if is_owed else None
            project.runs.filter(pk=run.pk).update(next_fetch_at=next_fetch_at, **place._asdict())
        if were_read or place != before:
            touched |= {before, place}

    # Runs that only share a commit of the default branch give way to those that a job names.
    points = {_point_of(place) for place in touched}
    for place in touched:
        if place.commit_at and place.ci_run_id:
            unnamed = _Point(place.commit_at, True, None, place.sha, None)
            if project.runs.filter(**unnamed._asdict()).exists():
                points.add(unnamed)

    series_ids = set()
    for point in filter(None, points):
        series_ids |= _measure(project, point)

    pull_requests = {place.pull_request for place in touched if place.pull_request}
    baseline_since = min((place.commit_at for place in touched if place.commit_at), default=None)
    emit(
        SeriesChanged(project.repository_id, series_ids),
        TrainingChanged(project.repository_id, pull_requests, baseline_since),
    )
    if not were_read and project.runs.filter(next_fetch_at__lte=timezone.now()).exists():
        emit(TrainingWanted(project.repository_id, project.path))


def _places(project: WandbProject, settings: Wandb, runs: Sequence[TrainingRun]) -> list[Place]:
    if not runs:
        return []
    seen = [evidence.seen(run) for run in runs]
    times = [run.created_at for run in runs]
    claimants = evidence.claimants(project.repository_id, settings, min(times), max(times))
    known = evidence.known_of(project.repository_id, seen)
    return [placing.place_of(run, claimants, own, settings) for run, own in zip(seen, known, strict=True)]


def _measure(project: WandbProject, point: _Point) -> set[int]:
    """Returns the series that changed."""
    here = project.runs.filter(**point._asdict()).defer("curves")
    runs = list(here.order_by("-created_at", "name")[:MAX_RUNS_A_PLACE])

    if any(run.state == TrainingState.UNREAD for run in runs):  # it may be a seed of any experiment
        return set()

    if point.on_default and not point.ci_run_id:
        alike = project.runs.filter(
            on_default=True, experiment__in={run.experiment for run in runs}, commit_at=point.at
        )
        named = set(alike.filter(sha=point.sha, ci_run_id__isnull=False).values_list("experiment", flat=True))
        runs = [run for run in runs if run.experiment not in named or run.found_by != placing.FoundBy.COMMIT]

    experiments = experiments_of(runs)[:MAX_EXPERIMENTS]
    origin = Origin(
        repository_id=project.repository_id,
        owner=-content_id("wandb", project.pk, int(point.at.timestamp()), *point[1:]),
        at=point.at,
        label=project.path,
        run=Run.objects.filter(pk=point.ci_run_id).first() if point.ci_run_id else None,
        sha=point.sha,
        pull_request=point.pull_request,
        on_default=point.on_default,
        hardware="",
    )
    return replace_measurements(origin, _metrics(project.path, experiments))


def _metrics(path: str, experiments: Iterable[Experiment]) -> list[Metric]:
    metrics = []
    for experiment in experiments:
        if not experiment.is_going:
            for key in _shared_keys(experiment.results)[:MAX_SUMMARIES]:
                values = [run.summary[key] for run in experiment.results]
                mean = fmean(math.nan if value is None else value for value in values)
                metrics.append(metric_of(experiment, path, key, mean))
    return metrics


def _shared_keys(runs: Collection[TrainingRun]) -> list[str]:
    return sorted(set.intersection(*(set(run.summary) for run in runs))) if runs else []
