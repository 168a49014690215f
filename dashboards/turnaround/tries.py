"""A push's runs as checks: each is one workflow's tries, of which the last must be green."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from dashboards.paths.critical import end_of, took_part
from dashboards.turnaround.terms import Ending, KnownAttempt, PushJob, PushRun, RunHistory
from ingest.names import identity

CLOCK_SLACK = timedelta(seconds=5)

_ENDINGS = {
    "success": Ending.GREEN,
    "neutral": Ending.GREEN,
    "failure": Ending.RED,
    "timed_out": Ending.RED,
    "startup_failure": Ending.RED,
    "skipped": Ending.SKIPPED,
    "action_required": Ending.UNAPPROVED,
    "": Ending.UNKNOWN,
}
_NOT_GIVEN = KnownAttempt("", None)


@dataclass(frozen=True)
class Try:
    """One attempt of a run."""

    run: PushRun
    ending: Ending
    begun: datetime
    ended: datetime | None  # None while it goes, or if it is not known
    jobs: Sequence[PushJob]
    first_red: PushJob | None = None

    @property
    def failed_at(self) -> datetime | None:
        if self.ending != Ending.RED:
            return None
        return max(self.begun, end_of(self.first_red)) if self.first_red else self.ended

    @property
    def may_hide_failure(self) -> bool:
        return self.ending == Ending.UNKNOWN or (self.ending == Ending.RED and not self.failed_at)


Check = list[Try]  # oldest first


def checks_of(histories: Sequence[RunHistory]) -> list[Check]:
    """`histories` are oldest first."""
    checks: list[Check] = []
    latest: dict[tuple[int, str], Check] = {}
    for history in histories:
        tries = _tries_of(history)
        if not tries:
            continue

        before = latest.get(history.run.trigger)
        if not before or not _gives_way(before[-1], tries[0]):
            latest[history.run.trigger] = tries
            checks.append(tries)
        elif not _dodges(before[-1], tries[-1]):
            before.extend(tries)
    return checks


def _gives_way(earlier: Try, later: Try) -> bool:
    """Otherwise the two runs go side by side, and both count."""
    if earlier.ending == Ending.RED:
        return earlier.ended is None or earlier.ended <= later.begun or earlier.run.conclusion == "cancelled"
    return earlier.ending in (Ending.CANCELLED, Ending.UNAPPROVED)


def _dodges(earlier: Try, later: Try) -> bool:
    """Any label may start a workflow, which then skips its work and is green. That mends nothing."""
    owed = {identity(job.name) for job in earlier.jobs if job.ending in (Ending.RED, Ending.CANCELLED)}
    skipped = any(job.ending == Ending.SKIPPED for job in later.jobs)
    passed = {identity(job.name) for job in later.jobs if job.ending == Ending.GREEN}
    return later.ending == Ending.GREEN and skipped and not owed <= passed


def has_lost_its_start(history: RunHistory) -> bool:
    """A re-run that is dated by its own start, and whose earlier attempts are gone, does not tell when the push was."""
    first_known = min([*history.attempts, *(job.attempt for job in history.jobs), history.run.attempt])
    started_at = history.attempts.get(first_known, _NOT_GIVEN).started_at
    return first_known > 1 and started_at is not None and started_at - history.run.created_at <= CLOCK_SLACK


def _tries_of(history: RunHistory) -> list[Try]:
    by_attempt = defaultdict(list)
    for job in history.jobs:
        by_attempt[job.attempt].append(job)

    tries: list[Try] = []
    for number in range(1, history.run.attempt + 1):
        earliest = (tries[-1].ended or tries[-1].begun) if tries else history.run.created_at
        tries.append(_try(history, number, by_attempt[number], earliest))
    return [each for each in tries if each.ending != Ending.SKIPPED]


def _try(history: RunHistory, number: int, jobs: Sequence[PushJob], earliest: datetime) -> Try:
    run = history.run
    attempt = history.attempts.get(number, _NOT_GIVEN)
    own = [job for job in jobs if not job.is_copy]
    starts = [job.created_at for job in own]
    if attempt.started_at:
        starts.append(attempt.started_at)
    begun = max(earliest, min(starts, default=earliest))

    is_last = number == run.attempt
    said = _ENDINGS.get(run.conclusion if is_last else attempt.conclusion, Ending.CANCELLED)
    is_going = is_last and not run.has_jobs and said != Ending.UNAPPROVED
    ends = [max(begun, end_of(job)) for job in own if took_part(job)]
    ended = None if is_going else max(ends, default=None)

    if said != Ending.GREEN and (red := _first_red(own, history.may_fail, is_sure=said == Ending.RED)):
        return Try(run, Ending.RED, begun, ended, jobs, red)
    if is_going:
        return Try(run, Ending.UNFINISHED, begun, None, jobs)

    ending = _ending_without_red_job(said, jobs)
    if ending == Ending.RED and is_last and not ended:
        ended = max(begun, run.updated_at)  # it could not start
    if ending == Ending.GREEN and not ended:
        ending = Ending.SKIPPED if own else Ending.UNKNOWN
    return Try(run, ending, begun, ended, jobs)


def _first_red(jobs: Sequence[PushJob], may_fail: frozenset[str], is_sure: bool) -> PushJob | None:
    """`is_sure` if GitHub says that the attempt failed."""
    red = [job for job in jobs if job.ending == Ending.RED and job.completed_at]
    binding = [job for job in red if identity(job.name) not in may_fail]
    if not binding and is_sure and not any(job.ending == Ending.CANCELLED for job in jobs):
        binding = red
    return min(binding, key=lambda job: (end_of(job), job.id), default=None)


def _ending_without_red_job(said: Ending, jobs: Sequence[PushJob]) -> Ending:
    endings = {job.ending for job in jobs}
    if said in (Ending.RED, Ending.UNKNOWN) and Ending.CANCELLED in endings:
        return Ending.CANCELLED  # a job that sums up the others fails a run that was only cancelled
    if said == Ending.UNKNOWN and Ending.GREEN in endings and endings <= {Ending.GREEN, Ending.SKIPPED}:
        return Ending.GREEN
    return said
