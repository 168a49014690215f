"""Which job wrote a file. GitHub does not say, so this goes by the best evidence there is, or gives up."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import lru_cache, partial
from itertools import product

from django.db import transaction

from ingest.events import FilesAttributed
from ingest.models import Job, Run, SourceFile
from ingest.models.files import COLLECTED_FOR_RUN
from ingest.parsers.patterns import Pattern
from ingest.results.files import read_stored
from ingest.results.job_logs import sessions_in_log
from ingest.results.merging import likeness
from ingest.work.keys import RunKey
from ingest.work.types import Task
from ingest.work.wiring import emit

CLOCK_SLACK = timedelta(seconds=2)
LOGS_IN_MEMORY = 20
_WORD = Pattern(r"[a-z]+|\d+(?:\.\d+)*")

Score = Callable[[Job], float]


def attribute_files(task: Task[RunKey]) -> None:
    run = Run.objects.filter(pk=task.key.run_id).first()
    if not run:
        return
    jobs = list(run.jobs.filter(is_copy=False, duration_s__isnull=False).select_related("repository").order_by("id"))
    files = list(run.files.filter(origin__in=COLLECTED_FOR_RUN, stored=True).select_related("artifact"))

    agreement = _Agreement()
    job_ids: set[int] = set()
    loose_file_ids = set()
    for file in files:
        before = file.job_id
        file.job = author(file, jobs, partial(agreement.between, file))
        if file.job_id != before:
            job_ids.update(job_id for job_id in (before, file.job_id) if job_id)
        if not (before and file.job_id):
            loose_file_ids.add(file.pk)

    with transaction.atomic():
        SourceFile.objects.bulk_update(files, ["job"])
        emit(FilesAttributed(run.repository_id, job_ids, loose_file_ids, task.priority))


class _Agreement:
    """How well the tests in a job's log agree with those in a file. Each is read only if it is needed."""

    def __init__(self) -> None:
        self.sessions_in_log = lru_cache(LOGS_IN_MEMORY)(sessions_in_log)
        self.read_file = lru_cache(1)(read_stored)

    def between(self, file: SourceFile, job: Job) -> float:
        if not (job.tests_run and job.has_log):
            return 0
        reported = self.read_file(file).sessions
        if not reported:
            return 0
        pairs = product(self.sessions_in_log(job), reported)
        return max((likeness(logged, report) for logged, report in pairs), default=0)


def author(file: SourceFile, jobs: Sequence[Job], agreement: Score) -> Job | None:
    """`jobs` are those of the run that ran."""
    for job in jobs:
        if file.artifact_id in job.notes.artifact_ids:
            return job

    # A job whose log lists its uploads did not upload this one.
    possible = [job for job in jobs if not (file.artifact_id and job.notes.artifact_ids)]
    at = file.written_at
    started = [job for job in possible if job.started_at and job.started_at <= at + CLOCK_SLACK] or possible
    running = [job for job in started if job.completed_at and at <= job.completed_at + CLOCK_SLACK]
    if len(running) == 1 and agreement(running[0]) > 0:
        return running[0]

    # What is written after the jobs have ended belongs to the latest attempt of each.
    latest = _latest_attempts(started)
    candidates = running or latest
    by_tests = _only_best(candidates, agreement) or _only_best(latest, agreement)
    if by_tests:
        return by_tests
    if len(candidates) == 1:
        return candidates[0]
    by_name = _only_best(candidates, partial(_shared_words, file))
    return by_name or _only_best(candidates, partial(_was_uploading, file))


def _latest_attempts(jobs: Sequence[Job]) -> list[Job]:
    by_name = {job.name: job for job in sorted(jobs, key=lambda job: job.attempt)}
    return list(by_name.values())


def _only_best(jobs: Sequence[Job], score: Score) -> Job | None:
    scores = [score(job) for job in jobs]
    best = max(scores, default=0)
    if best > 0 and scores.count(best) == 1:
        return jobs[scores.index(best)]
    return None


def _shared_words(file: SourceFile, job: Job) -> int:
    name = file.artifact.name if file.artifact else file.name
    return len(_words(name) & _words(job.name))


@lru_cache(maxsize=2000)  # every file is compared with every job
def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.lower()))


def _was_uploading(file: SourceFile, job: Job) -> bool:
    for step in job.steps:
        is_upload = step.conclusion == "success" and "upload" in step.name.lower()
        if is_upload and step.started_at and step.completed_at:
            if step.started_at - CLOCK_SLACK <= file.written_at <= step.completed_at + CLOCK_SLACK:
                return True
    return False
