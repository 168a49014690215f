"""Fetching all the logs of a run's attempt with one request.

Each job's log is still owed as a piece of its own. That waits for the archive, and makes a request only if the archive
did not bring its log.
"""

import hashlib
import logging
from collections.abc import Sequence
from datetime import timedelta
from io import BytesIO
from typing import IO

from django.db import transaction
from django.db.models import Count, Q
from django.utils import timezone

from ingest.errors import NotYet, Unavailable
from ingest.github import client
from ingest.github.log_owners import LogOwners, is_job_log, runs_to_its_end
from ingest.github.watching import is_rush
from ingest.models import RED, ArchiveState, Attempt, Job, LogState, Work
from ingest.models.base import batches
from ingest.parsers import archives
from ingest.storage import raw
from ingest.work import kinds
from ingest.work.keys import AttemptKey, JobKey, RunKey
from ingest.work.queue import end_wait, enqueue, pending
from ingest.work.types import Piece, Priority, Task

FEW_LOGS = 4  # so few are not worth an archive that holds mostly others
TRIES = 3  # the archive of a very large run can fail every time
JUST_FAILED = timedelta(minutes=15)  # such a job's log does not wait for hundreds of others
LOOK_AGAIN = timedelta(seconds=2)  # the archive's arrival ends the wait sooner
LOOK_AT_RUN_AGAIN = timedelta(minutes=5)
LONGEST_WAIT_FOR_RUN = timedelta(hours=6)
_MATCHED_FIELDS = ("name", "status", "conclusion", "is_copy", "runner", "steps", "log_state", "repository")
_TIMES = ("created_at", "started_at", "completed_at")
log = logging.getLogger(__name__)


def wait_for_archive(job: Job, task: Task[JobKey]) -> None:
    """Raises NotYet if the job's log is better fetched with those of its run."""
    has_just_failed = job.conclusion in RED and job.completed_at and timezone.now() - job.completed_at < JUST_FAILED
    if task.priority == Priority.URGENT or has_just_failed:
        return

    attempt = Attempt.objects.filter(run_id=job.run_id, number=job.attempt).select_related("run").first()
    if not attempt or attempt.archive:
        return
    if not attempt.finished:
        _wait_out_rush(job, task)
        return
    if not attempt.run.has_jobs and pending().filter(kind=kinds.FETCH_JOBS.name, key=str(RunKey(job.run_id))).exists():
        raise NotYet(LOOK_AGAIN, essential=True)  # only some pages of its jobs are here

    key = AttemptKey(job.run_id, job.attempt)
    if _is_worth_fetching(key) and not _is_set_aside(key):
        just_ahead = job.created_at + timedelta(seconds=1)
        enqueue(kinds.FETCH_RUN_LOGS, Piece(key, job.repository_id, task.priority, at=just_ahead))
        raise NotYet(LOOK_AGAIN, essential=True)


def _wait_out_rush(job: Job, task: Task[JobKey]) -> None:
    """In a rush, the log of a job that passed waits for its run to end. Once it has begun to, it keeps waiting."""
    has_patience = job.completed_at and timezone.now() - job.completed_at < LONGEST_WAIT_FOR_RUN
    if task.priority == Priority.ROUTINE and has_patience and (task.waits or is_rush()):
        raise NotYet(LOOK_AT_RUN_AGAIN)


def note_expired(job: Job) -> None:
    """An attempt's logs expire together. Once the archive and one log have said so, the rest need not be asked for."""
    if Attempt.objects.filter(run_id=job.run_id, number=job.attempt, archive=ArchiveState.EXPIRED).exists():
        owed = Job.objects.filter(run_id=job.run_id, attempt=job.attempt, log_state=LogState.OWED)
        owed.update(log_state=LogState.EXPIRED)


def _is_worth_fetching(key: AttemptKey) -> bool:
    with_logs = Job.objects.filter(run_id=key.run_id, attempt=key.attempt).exclude(log_state=LogState.NONE)
    logs = with_logs.aggregate(all=Count("id"), owed=Count("id", filter=Q(log_state=LogState.OWED)))
    if logs["owed"] > FEW_LOGS:
        return True
    return logs["owed"] > 1 and logs["owed"] > logs["all"] / 2


def _is_set_aside(key: AttemptKey) -> bool:
    return Work.objects.filter(kind=kinds.FETCH_RUN_LOGS.name, key=str(key), set_aside=True).exists()


def fetch_run_logs(task: Task[AttemptKey]) -> None:
    key = task.key
    untried = Attempt.objects.filter(run_id=key.run_id, number=key.attempt, archive=ArchiveState.UNTRIED)
    if not untried.exists():
        return

    jobs = list(Job.objects.filter(run_id=key.run_id).only(*_MATCHED_FIELDS, *_TIMES))
    stored_ids: list[int] = []
    state = ArchiveState.TRIED
    path = f"{task.repository().api_path}/actions/runs/{key.run_id}/attempts/{key.attempt}/logs"
    try:
        if task.tries < TRIES and _is_worth_fetching(key):
            with client.download(path, archives.MAX_TOTAL_BYTES) as download:
                stored_ids = [] if download.cut else _store_logs(download.file, jobs, key)
    except client.Refused as refusal:
        state = ArchiveState.EXPIRED if refusal.status == 410 else ArchiveState.TRIED
    except Unavailable:
        if task.tries + 1 < TRIES:
            raise

    with transaction.atomic():
        for batch in batches(stored_ids):
            Job.objects.filter(pk__in=batch, log_state=LogState.OWED).update(log_state=LogState.STORED)
        untried.update(archive=state)
    end_wait(kinds.FETCH_LOG, [JobKey(job.pk) for job in jobs if job.log_state == LogState.OWED])


def _store_logs(archive: IO[bytes], jobs: Sequence[Job], key: AttemptKey) -> list[int]:
    """Returns the ids of the jobs whose logs were stored."""
    owners = LogOwners(jobs)
    digests: dict[int, bytes] = {}
    contested: set[int] = set()
    problems: list[str] = []
    for name, data in archives.members(archive, "", problems, is_job_log):
        job = owners.owner_of(name, data)
        if not job or job.log_state != LogState.OWED or not runs_to_its_end(data):
            continue
        digest = hashlib.sha256(data).digest()
        if job.pk not in digests:
            digests[job.pk] = digest
            raw.put(job.raw_key, BytesIO(data))
        elif digests[job.pk] != digest:  # an archive can hold one log twice, but these differ
            contested.add(job.pk)

    for problem in problems:
        log.info("The logs of run %s are partly fetched one by one: %s", key.run_id, problem)
    return [job_id for job_id in digests if job_id not in contested]
