"""A pool is well again when it has worked. An empty queue shows nothing: GitHub cancels jobs after a day."""

from datetime import datetime, timedelta

from django.db.models import F, Q

from dashboards.findings.models import Finding
from dashboards.queue.now import LONGEST_JOB, STALLED_AFTER_S
from dashboards.queue.pools import name_of
from ingest.github.never_started import QUEUE_EXPIRES_AFTER
from ingest.models import Job

REMEMBERED_FOR = timedelta(days=4)  # a job that waited in vain; so an outage outlasts a weekend with no jobs


def raw_names_of(finding: Finding) -> list[str]:
    """The labels of the jobs that a pool's finding was about."""
    waited = (finding.began_at, finding.evidence_at)
    jobs = Job.objects.filter(repository_id=finding.repository_id, created_at__range=waited)
    return [raw for raw in jobs.values_list("pool", flat=True).distinct() if name_of(raw) == finding.subject]


def has_worked_since(finding: Finding) -> bool:
    """Since its jobs were last seen waiting. A pool that was only slow has also worked just before."""
    since = finding.evidence_at - timedelta(seconds=STALLED_AFTER_S)
    jobs = Job.objects.filter(pool__in=raw_names_of(finding), created_at__gte=since - LONGEST_JOB, wait_s__isnull=False)
    return jobs.filter(Q(is_live=True) | Q(completed_at__gt=since)).exists()


def lost_jobs_lately(finding: Finding, known_until: datetime) -> bool:
    """Whether any waited for about a day, and got no runner."""
    recent = (known_until - REMEMBERED_FOR, known_until - QUEUE_EXPIRES_AFTER)
    jobs = Job.objects.filter(repository_id=finding.repository_id, pool__in=raw_names_of(finding), runner="")
    still_listed = Q(is_live=True, status="queued")
    expired = Q(completed_at__gte=F("created_at") + QUEUE_EXPIRES_AFTER)
    return jobs.filter(still_listed | expired, created_at__range=recent).exists()
