"""Listing a project's new runs, and placing them again when GitHub's side of the story arrives.

Runs are listed by their time and matched here, so one listing serves every job, and a log or a commit that comes
later needs no request.
"""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from ingest.errors import NotYet, UserError
from ingest.events import TrainingChanged
from ingest.models import Launch, Repository, TrainingRun, WandbProject
from ingest.models.base import content_id
from ingest.models.training import UnfinishedListing
from ingest.results.rereading import note_rereading
from ingest.wandb import client, evidence, rows
from ingest.wandb.config import Wandb, allowed_for, known_hosts
from ingest.wandb.placing import CLOCK_SLACK
from ingest.wandb.projects import LONGEST_PAUSE, asking, followed, pause_after, update
from ingest.work.keys import ProjectKey
from ingest.work.types import Task
from ingest.work.wiring import emit

OVERLAP = timedelta(days=1)  # a run that was made offline appears late
IDLE_PAUSE = timedelta(hours=1)
STILL_NEWS = timedelta(days=1)  # of what a newly allowed project holds
PAGES_AT_ONCE = 10
MAX_PAGES = 500

# The parts of placing.
JOB_PART = "job:"
COMMIT_PART = "commit:"


def list_runs(task: Task[ProjectKey]) -> None:
    found = followed(task)
    if not found:
        return
    project, settings = found
    _apply_new_settings(project, settings)

    update(project, next_listing_at=timezone.now() + LONGEST_PAUSE)  # if this fails, the queue has its own retries
    with asking(project, settings, task):
        listing = _list_some(project, settings)
        if not listing.cursor and settings.baseline_tags:  # a person may tag a run long after its end
            marked = client.runs(settings.project, {"tags": {"$in": settings.baseline_tags}})
            rows.store_listed(project, settings, marked.runs)
    if listing.cursor:
        raise NotYet(timedelta(), essential=True)
    _finish(project, settings, listing)


def _list_some(project: WandbProject, settings: Wandb) -> UnfinishedListing:
    listing = project.listing
    start = listing.start or _start(project)
    began_at = listing.began_at or timezone.now()
    filters = {"createdAt": {"$gte": f"{start.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"}}

    for _ in range(PAGES_AT_ONCE):
        try:
            page = client.runs(settings.project, filters, listing.cursor)
        except client.BadAnswer:
            update(project, listing=UnfinishedListing())  # its cursor may have lapsed
            raise
        rows.store_listed(project, settings, page.runs)

        listing = UnfinishedListing(start, began_at, page.next_cursor, listing.pages + 1)
        if not listing.cursor:
            break
        if listing.pages >= MAX_PAGES:
            _finish(project, settings, listing)
            raise UserError(f"{project.path} has too many runs to list; older ones were left out. Give CI its own.")
        update(project, listing=listing)
    return listing


def _start(project: WandbProject) -> datetime:
    since = project.repository.since
    if project.listed_from and project.listed_until and project.listed_from <= since:
        return project.listed_until - OVERLAP
    return since


@transaction.atomic
def _finish(project: WandbProject, settings: Wandb, listing: UnfinishedListing) -> None:
    now = timezone.now()
    start = listing.start or now

    # These were still waiting for runs, and their wait may be over.
    launches = Launch.objects.filter(repository_id=project.repository_id, ended_at__gte=start - settings.wait)
    pull_requests = set(launches.values_list("job__run__pull_request", flat=True))
    newest = launches.order_by("-ended_at").values_list("ended_at", flat=True).first()
    is_waiting = newest is not None and now < newest + settings.wait

    update(
        project,
        listing=UnfinishedListing(),
        listed_from=min(start, project.listed_from or start),
        listed_until=listing.began_at,
        next_listing_at=now + (pause_after(now - newest) if newest and is_waiting else IDLE_PAUSE),
    )
    emit(TrainingChanged(project.repository_id, set(filter(None, pull_requests))))


def _fingerprint(settings: Wandb) -> int:
    return content_id(settings.model_dump(exclude_defaults=True), sorted(known_hosts()))


def is_fresh(repository: Repository, time: datetime) -> bool:
    """As the repository will answer once its projects' new settings are applied, which a verdict may come before."""
    applied = dict(repository.wandbproject_set.values_list("path", "fingerprint"))
    has_new_settings = any(applied.get(path) != _fingerprint(each) for path, each in allowed_for(repository).items())
    if has_new_settings and time < timezone.now() - STILL_NEWS:
        return False
    repository.refresh_from_db(fields=["reparsed_at"])  # they may have been applied a moment ago
    return repository.is_fresh(time)


def _apply_new_settings(project: WandbProject, settings: Wandb) -> None:
    fingerprint = _fingerprint(settings)
    if fingerprint == project.fingerprint:
        return

    # What this brings to light did not just happen.
    old_until = timezone.now() - STILL_NEWS
    if project.repository.is_fresh(old_until):
        note_rereading(project.repository, old_until)

    for launch in evidence.launches_of(project.repository_id):
        _note_linked(project, launch)

    # What placed an older run may have been pruned since.
    placeable = project.runs.filter(Q(created_at__gte=project.repository.since) | Q(at=None))
    placeable.exclude(at=None).update(next_fetch_at=timezone.now(), tries=0)
    rows.settle(project, settings, list(placeable.order_by("created_at").values_list("pk", flat=True)))
    update(project, fingerprint=fingerprint)


def place_runs(task: Task[ProjectKey]) -> None:
    """Those that some jobs or commits bear on."""
    found = followed(task)
    if not found:
        return
    project, settings = found

    ids: set[int] = set()
    for commit in _parts(task, COMMIT_PART):
        ids.update(project.runs.filter(short_sha=commit).values_list("pk", flat=True))
    for job_id in _parts(task, JOB_PART):
        for launch in evidence.launches_of(project.repository_id).filter(pk=int(job_id)):
            ids.update(_note_linked(project, launch), _tagged_like(project, settings, launch))
            _look_sooner_for(project, settings, launch)
    rows.settle(project, settings, sorted(ids))


def _parts(task: Task[ProjectKey], prefix: str) -> list[str]:
    return [part.removeprefix(prefix) for part in task.parts if part.startswith(prefix)]


def _note_linked(project: WandbProject, launch: Launch) -> list[int]:
    """A run that no listing has shown gets a row, so that it is asked for by name."""
    linked = [
        TrainingRun(id=rows.run_id(project, name), project=project, name=name, created_at=launch.started_at)
        for name in sorted(evidence.linked_names(launch, project.path))
    ]
    TrainingRun.objects.bulk_create(linked, ignore_conflicts=True)
    return [run.pk for run in linked]


def _tagged_like(project: WandbProject, settings: Wandb, launch: Launch) -> Iterable[int]:
    tag_sets = [set(tags) for tags in launch.mentions.tag_sets]
    if not tag_sets:
        return []
    window = (launch.started_at - CLOCK_SLACK, launch.ended_at + settings.wait)
    candidates = project.runs.filter(created_at__range=window).values_list("pk", "tags")
    return [pk for pk, tags in candidates if any(wanted.issubset(tags) for wanted in tag_sets)]


def _look_sooner_for(project: WandbProject, settings: Wandb, launch: Launch) -> None:
    now = timezone.now()
    if launch.mentions.tag_sets and now < launch.ended_at + settings.wait:
        update(project, next_listing_at=now)
