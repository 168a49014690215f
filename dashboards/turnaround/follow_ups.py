"""Which days' pushes an event calls to be timed again."""

from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime

from django.db import connection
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

# These are asked several times for each run, and the ORM takes longer to build them than the database to answer.
_RUNS = "SELECT id, created_at, attempt, branch, event, on_default FROM ingest_run"
_ON_COMMIT = f"{_RUNS} WHERE sha = %s"
_ON_BRANCH = f"{_RUNS} WHERE repository_id = %s AND branch = %s AND created_at BETWEEN %s AND %s"


def days_of_run(event: events.RunStored | events.JobsStored | events.RunFinished | events.JobRead) -> DayPieces:
    """It may belong to an earlier push of its commit, or show that later runs were started by none."""
    run = event.run
    if not is_of_pull_request(run):
        return

    times = [run.created_at, *_times_on_commit(run), *_times_on_branch(run)]
    days = {at.astimezone(UTC).date() for at in times}
    yield from _pieces(run.repository_id, days, run_ids=[run.pk])


def _times_on_commit(run: Run) -> list[datetime]:
    on_commit = Run.objects.raw(_ON_COMMIT, [run.sha])
    times = [each.created_at for each in on_commit if is_of_pull_request(each) and each.branch == run.branch]
    return [at for at in times if abs(at - run.created_at) <= RETRIED_WITHIN]


def _times_on_branch(run: Run) -> list[datetime]:
    """Of the runs that only their times may tie to it."""
    around = (run.created_at - RERUN_ALONE_WITHIN, run.created_at + RERUN_ALONE_WITHIN)
    stored_times = map(connection.ops.adapt_datetimefield_value, around)
    on_branch = Run.objects.raw(_ON_BRANCH, [run.repository_id, run.branch, *stored_times])
    nearby = list(filter(is_of_pull_request, on_branch))
    has_rerun = any(each.attempt > 1 for each in nearby)
    times = [each.created_at for each in nearby]
    return [at for at in times if has_rerun or abs(at - run.created_at) <= 2 * ALONE_WITHIN]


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
