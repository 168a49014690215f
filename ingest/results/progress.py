"""How far a repository's facts have been taken in."""

from datetime import datetime

from django.db.models import Min

from ingest.models import Repository
from ingest.work import kinds
from ingest.work.keys import JobKey, RunKey
from ingest.work.queue import names_of, pending
from ingest.work.types import Priority

OLDEST_PIECES = 500  # only the oldest matters, and a query takes only so many ids


def taken_in_until(repository: Repository) -> datetime:
    """The last poll; or, if a run or job that it found is still on its way in, when that ended. It is still news."""
    live = pending().filter(repository_id=repository.pk, priority__range=(Priority.NEW_RUN, Priority.ROUTINE))
    live = live.order_by("-age")
    run_keys = live.filter(kind=kinds.FETCH_JOBS.name).values_list("key", flat=True)
    job_keys = live.filter(kind__in=names_of([kinds.FETCH_LOG, kinds.READ_JOB])).values_list("key", flat=True)
    runs = repository.run_set.filter(pk__in=[RunKey.parse(key).run_id for key in run_keys[:OLDEST_PIECES]])
    jobs = repository.job_set.filter(pk__in=[JobKey.parse(key).job_id for key in job_keys[:OLDEST_PIECES]])

    last_poll = repository.listed_until or repository.added_at
    first_run_end = runs.aggregate(first=Min("updated_at"))["first"] or last_poll
    first_job_end = jobs.aggregate(first=Min("completed_at"))["first"] or last_poll
    return min(last_poll, first_run_end, first_job_end)
