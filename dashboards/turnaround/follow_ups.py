"""Which days' pushes an event calls to be timed again."""

from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime

from django.db.models.functions import TruncDate

from dashboards.config import WORKFLOWS
from dashboards.events import AllowedFailuresChanged, RolesChanged
from dashboards.kinds import DayKey
from dashboards.kit.rollups import ONE_DAY
from dashboards.kit.scope import start_of, today
from dashboards.turnaround.analysis import ALLOWED_FOR
from dashboards.turnaround.facts import OF_PULL_REQUESTS, is_of_pull_request
from dashboards.turnaround.grouping import ALONE_WITHIN, RERUN_ALONE_WITHIN, RETRIED_WITHIN
from ingest import events
from ingest.models import RED, Repository, Run
from ingest.work.types import Piece

DayPieces = Iterator[Piece[DayKey]]


def days_of_run(event: events.RunStored | events.JobsStored | events.RunFinished | events.JobRead) -> DayPieces:
    """It may belong to an earlier push of its commit, or show that later runs were started by none."""
    run = event.run
    if not is_of_pull_request(run):
        return

    times = [run.created_at, *_times_on_commit(run), *_times_on_branch(run)]
    days = {at.astimezone(UTC).date() for at in times}
    yield from _pieces(run.repository_id, days, run_ids=[run.pk])


def _times_on_commit(run: Run) -> list[datetime]:
    on_commit = Run.objects.filter(OF_PULL_REQUESTS, sha=run.sha).values_list("created_at", "branch")
    return [at for at, branch in on_commit if branch == run.branch and abs(at - run.created_at) <= RETRIED_WITHIN]


def _times_on_branch(run: Run) -> list[datetime]:
    """Of the runs that only their times may tie to it."""
    around = (run.created_at - RERUN_ALONE_WITHIN, run.created_at + RERUN_ALONE_WITHIN)
    on_branch = Run.objects.filter(OF_PULL_REQUESTS, repository_id=run.repository_id, branch=run.branch)
    nearby = list(on_branch.filter(created_at__range=around).values_list("created_at", "attempt"))
    has_rerun = any(attempt > 1 for _at, attempt in nearby)
    return [at for at, _attempt in nearby if has_rerun or abs(at - run.created_at) <= 2 * ALONE_WITHIN]


def days_of_red_job(event: events.JobRead) -> DayPieces:
    """Its cause tells whether it hung, or only followed another."""
    if event.job.conclusion in RED:
        yield from days_of_run(event)


def days_after_allowed_failure(event: AllowedFailuresChanged) -> DayPieces:
    days = [event.day + ONE_DAY * ahead for ahead in range(1, ALLOWED_FOR.days + 1)]
    return _pieces(event.repository_id, [day for day in days if day <= today()])


def days_under_new_roles(event: RolesChanged) -> DayPieces:
    return every_day(event.repository_id)


def days_under_new_settings(event: events.SettingsChanged) -> DayPieces:
    if WORKFLOWS.name in event.sections:
        for repository_id in Repository.objects.values_list("id", flat=True):
            yield from every_day(repository_id)


def every_day(repository_id: int) -> DayPieces:
    runs = Run.objects.filter(OF_PULL_REQUESTS, repository_id=repository_id)
    return _pieces(repository_id, runs.values_list(TruncDate("created_at", tzinfo=UTC), flat=True).distinct())


def _pieces(repository_id: int, days: Iterable[date], run_ids: Iterable[int] = ()) -> DayPieces:
    """Dated by their day, they go after an announcement of the same priority."""
    for day in days:
        yield Piece(DayKey(repository_id, day), repository_id, at=start_of(day), parts=list(run_ids))
