"""Which runs a poll has looked at again. That is all that are going, unless the quota is short or one is stuck."""

import math
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db.models import Max, Q, Sum
from django.utils import timezone

from ingest.events import Look
from ingest.github.quota import routine_requests_a_minute
from ingest.models import Job, Repository, Run, Watch

LONGEST_WAIT = timedelta(hours=25)  # GitHub cancels a job that has been queued for a day
LONGEST_JOB = timedelta(days=5, hours=1)  # and one that has run for five
LONGEST_RUN = timedelta(days=36)  # and a run after 35
STUCK_RUNS_EVERY = timedelta(hours=6)
RUN_ITSELF_EVERY = timedelta(minutes=10)  # its jobs may fail to say that it has ended
LONGEST_PAUSE_MINUTES = 60
POLL_SLACK = timedelta(seconds=30)  # polls come about a minute apart, and not exactly


def looks_due(repository: Repository, listed_back_to: datetime | None) -> Iterator[Look]:
    """The poll has just seen the runs that were created after `listed_back_to`, or all of them."""
    now = timezone.now()
    pause = _pause(now)
    watches = Watch.objects.filter(run__repository=repository).defer("job_pages").in_bulk()
    with_live_jobs = set(repository.job_set.filter(is_live=True).values_list("run_id", flat=True))

    for run in repository.run_set.filter(has_jobs=False).exclude(status="completed"):
        watch = watches.get(run.pk) or Watch(run=run)
        if _is_stuck(run, watch, now):
            if _is_older(watch.looked_at, STUCK_RUNS_EVERY, now):
                yield Look(run.pk, at_run_itself=True)
        elif _is_older(watch.looked_at, pause, now):
            was_listed = listed_back_to is None or run.created_at > listed_back_to
            is_overdue = not was_listed and _is_older(watch.run_asked_at, RUN_ITSELF_EVERY, now)
            yield Look(run.pk, at_run_itself=is_overdue or run.pk not in with_live_jobs)

    for watch in watches.values():
        if watch.settles_by and _is_older(watch.looked_at, pause, now):
            yield Look(watch.pk, at_run_itself=False)


def active_until(run: Run) -> datetime:
    """By when GitHub must have done something more with the run, if it has not forgotten it."""
    times = Job.objects.filter(run=run).aggregate(
        created=Max("created_at"),
        completed=Max("completed_at"),
        running=Max("started_at", filter=Q(status="in_progress", is_live=True)),
    )
    last_sign = max(time for time in (run.updated_at, times["created"], times["completed"]) if time)
    if times["running"]:
        return max(last_sign + LONGEST_WAIT, times["running"] + LONGEST_JOB)
    return last_sign + LONGEST_WAIT


def _is_stuck(run: Run, watch: Watch, now: datetime) -> bool:
    return watch.active_until is not None and now > max(watch.active_until, run.updated_at + LONGEST_WAIT)


def _pause(now: datetime) -> timedelta:
    """Between two looks at a run, so that the quota lasts. What the last looks cost says what the next will."""
    lately = Watch.objects.filter(looked_at__gt=now - timedelta(minutes=2 * LONGEST_PAUSE_MINUTES))
    cost = lately.aggregate(requests=Sum("cost"))["requests"] or 0
    allowed = routine_requests_a_minute()
    if cost <= allowed:
        return timedelta()
    minutes = min(LONGEST_PAUSE_MINUTES, cost / allowed if allowed else math.inf)
    return timedelta(minutes=minutes) - POLL_SLACK


def _is_older(time: datetime | None, age: timedelta, now: datetime) -> bool:
    return time is None or not age or now - time >= age
