"""Applying new rules, links and buckets to what is already stored."""

from datetime import datetime

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from ingest.config import BUCKETS
from ingest.models import Job, LogState, Repository
from ingest.models.base import batches
from ingest.results.reading import read_job, read_loose_file
from ingest.storage.collect import bucket_work
from ingest.work import Priority, owe


def owe_rereading(repository: Repository, since: datetime | None = None) -> int:
    """Returns how many jobs will be read."""
    since = since or datetime.fromtimestamp(0, repository.since.tzinfo)
    Repository.objects.filter(pk=repository.pk).update(reparsed_at=timezone.now())
    readable = Q(log_state=LogState.READ) | Q(files__stored=True)
    jobs = Job.objects.filter(readable, repository=repository, created_at__gte=since).values_list("id", "created_at")
    files = repository.sourcefile_set.filter(job=None, stored=True, written_at__gte=since).values_list("id", flat=True)
    owed = [read_job.owed(id_, repository.pk, Priority.REPARSE, at=at) for id_, at in jobs.distinct()]
    count = len(owed)
    owed += [read_loose_file.owed(id_, repository.pk, Priority.REPARSE) for id_ in files]
    if BUCKETS.get():
        runs = repository.run_set.filter(has_jobs=True, created_at__gte=since).select_related("workflow")
        owed += [work for run in runs for work in bucket_work(run)]
    for batch in batches(owed):
        with transaction.atomic():
            owe(*batch)
    return count
