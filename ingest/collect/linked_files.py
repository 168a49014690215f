"""Collecting the files that a job's log links to, under the prefixes that the settings allow."""

from ingest.collect.unpacking import keep_with_members
from ingest.config import ARTIFACTS
from ingest.errors import Unavailable
from ingest.events import JobBytesStored
from ingest.models import Job, SourceFile
from ingest.models.base import content_id
from ingest.models.files import FileOrigin
from ingest.models.runs import NotedLink
from ingest.parsers.redact import redact_url
from ingest.parsers.secrets import MASK
from ingest.results.job_logs import read_job_log
from ingest.storage import links
from ingest.work.keys import JobKey
from ingest.work.types import Task
from ingest.work.wiring import emit

TRIES = 4  # after which a host that is down is noted on the file, and the other links get their turn


def collect_links(task: Task[JobKey]) -> None:
    job = Job.objects.filter(pk=task.key.job_id).first()
    if not job:
        return

    known = set(job.files.values_list("id", flat=True))
    try:
        _collect(job, known, task.tries)
    finally:
        # Once for them all, since each reading of the job reads every file. An earlier try may have died before this.
        if task.tries or job.files.count() != len(known):
            emit(JobBytesStored(job, task.priority))


def _collect(job: Job, known: set[int], tries: int) -> None:
    for link in _whole_links(job):
        file = SourceFile(
            id=content_id("link", job.pk, link.url),
            repository_id=job.repository_id,
            run_id=job.run_id,
            job_id=job.pk,
            origin=FileOrigin.LINK,
            name=link.name,
            written_at=job.completed_at or job.created_at,
        )
        if file.pk in known or not links.is_allowed(link.url) or not ARTIFACTS.get().wanted(link.name):
            continue
        try:
            files = keep_with_members(file, _download(job, link.url))
        except (links.LinkRefused, Unavailable) as error:
            if isinstance(error, Unavailable) and tries < TRIES:
                raise
            file.problems = [str(error)]
            files = [file]
        SourceFile.objects.bulk_create(files, ignore_conflicts=True)


def _whole_links(job: Job) -> list[NotedLink]:
    """Only the log has their signatures."""
    whole = {}
    if any(MASK.decode() in link.url for link in job.notes.links):
        whole = {redact_url(link.url): link.url for link in read_job_log(job).links}
    return [link._replace(url=whole.get(link.url, link.url)) for link in job.notes.links]


def _download(job: Job, url: str) -> bytes:
    reruns = Job.objects.filter(run_id=job.run_id, name=job.name, attempt__gt=job.attempt, is_copy=False)
    for notes in reruns.values_list("notes", flat=True):
        if any(redact_url(link.url) == redact_url(url) for link in notes.links):
            raise links.LinkRefused("A later attempt wrote to the same address, so this attempt's file is gone.")
    return links.fetch(url, ARTIFACTS.get().max_bytes)
