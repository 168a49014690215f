"""How often the runs that are going are looked at: at each poll, unless many are changing or one is stuck."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db.models import Max, Q, Sum
from django.utils import timezone

from ingest.events import Look
from ingest.github.quota import WINDOW, routine_requests_a_minute
from ingest.models import Job, Quota, Repository, Run, Watch

LONGEST_WAIT = timedelta(hours=25)  # GitHub cancels a job that has been queued for a day
LONGEST_JOB = timedelta(days=5, hours=1)  # and one that has run for five
LONGEST_RUN = timedelta(days=36)  # and a run after 35
STUCK_RUNS_EVERY = timedelta(hours=6)
RUN_ITSELF_EVERY = timedelta(minutes=20)  # its jobs may fail to say that it has ended
RUSH_SHARE = 0.08  # of the quota, which looking each minute would take
PAUSE_IN_A_RUSH = timedelta(seconds=100)  # a failed job's cause is then still known within two minutes


def looks_due(repository: Repository, listed_back_to: datetime | None) -> Iterator[Look]:
    """The poll has just seen the runs that were created after `listed_back_to`, or all of them."""
    now = timezone.now()
    watches = Watch.objects.filter(run__repository=repository).defer("job_pages").in_bulk()
    with_live_jobs = set(repository.job_set.filter(is_live=True).values_list("run_id", flat=True))

    for run in repository.run_set.filter(has_jobs=False).exclude(status="completed"):
        watch = watches.get(run.pk) or Watch(run=run)
        if _is_stuck(run, watch, now):
            if _is_older(watch.looked_at, STUCK_RUNS_EVERY, now):
                yield Look(run.pk, at_run_itself=True)
        else:
            was_listed = listed_back_to is None or run.created_at > listed_back_to
            is_overdue = not was_listed and _is_older(watch.run_asked_at, RUN_ITSELF_EVERY, now)
            yield Look(run.pk, at_run_itself=is_overdue or run.pk not in with_live_jobs)

    for watch in watches.values():
        if watch.settles_by:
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


def is_rush() -> bool:
    """Whether so many runs are changing that watching them takes a good part of the quota."""
    return _is_rush(_cost_of_looks(), Quota.current())


def next_look_at() -> datetime | None:
    """For a run that has just been looked at, so that the quota lasts. None if the next poll is not too soon."""
    cost = _cost_of_looks()
    quota = Quota.current()
    if not cost or not quota.resets_at:
        return None

    now = timezone.now()
    earliest = [now + PAUSE_IN_A_RUSH] if _is_rush(cost, quota) else []
    allowed = routine_requests_a_minute(quota)
    if not allowed:
        earliest.append(quota.resets_at)
    elif cost > allowed:
        earliest.append(min(quota.resets_at, now + timedelta(minutes=cost / allowed)))
    return max(earliest, default=None)


def _cost_of_looks() -> int:
    """Of one more at every run, going by the last."""
    lately = Watch.objects.filter(looked_at__gt=timezone.now() - WINDOW, run__repository__paused=False)
    return lately.aggregate(requests=Sum("cost"))["requests"] or 0


def _is_rush(cost: int, quota: Quota) -> bool:
    cost_an_hour = cost * (WINDOW / timedelta(minutes=1))
    return quota.limit is not None and cost_an_hour > RUSH_SHARE * quota.limit


def _is_older(time: datetime | None, age: timedelta, now: datetime) -> bool:
    return time is None or now - time >= age
