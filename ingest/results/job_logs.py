"""Reading a job's stored log."""

from ingest.config import RULES
from ingest.models import Job
from ingest.parsers.logs import read_log
from ingest.parsers.logs.causes import cause_without_log
from ingest.parsers.types import Reading, Session
from ingest.storage import raw


def read_job_log(job: Job) -> Reading:
    if job.is_copy:
        return Reading("none")
    if not job.has_log:
        return Reading("none", cause=cause_without_log(job.context()))
    with raw.opened(job.raw_key) as stream:
        return read_log(stream, job.context(), RULES.get())


def sessions_in_log(job: Job) -> list[Session]:
    return read_job_log(job).sessions
