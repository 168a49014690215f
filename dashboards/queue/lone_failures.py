"""Where many jobs fail anyway, a machine that spoils results shows only as tests that fail nowhere else."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, date, datetime
from typing import NamedTuple

from django.db.models import F

from dashboards.kit.scope import start_of
from dashboards.verdicts.mass_failure import IN_MASS_FAILURE
from ingest.models import TestFailure
from ingest.models.base import content_id
from ingest.names import family


class MachineWork(NamedTuple):
    """One machine's jobs of one kind in one day."""

    runner: str
    kind_id: int  # as in RunnerDay.by_job
    day: date


class _FailureRow(NamedTuple):
    test_id: int
    signature_id: int
    job_id: int
    job_name: str
    workflow_id: int
    runner: str
    created_at: datetime

    @property
    def work(self) -> MachineWork:
        kind = (self.workflow_id, family(self.job_name))
        return MachineWork(self.runner, content_id(kind), self.created_at.astimezone(UTC).date())


def count_lone_failures(runners: Collection[str], since: date) -> Counter[MachineWork]:
    """Counts the jobs in which a test first failed in a way that it has on no other machine."""
    first_failures: dict[tuple[int, int], _FailureRow] = {}
    machines = defaultdict(set)
    for failure in _oldest_first(since):
        way = (failure.test_id, failure.signature_id)
        first_failures.setdefault(way, failure)
        machines[way].add(failure.runner)

    by_job = {}
    for way, failure in first_failures.items():
        if len(machines[way]) == 1 and failure.runner in runners:
            by_job[failure.job_id] = failure
    return Counter(failure.work for failure in by_job.values())


def _oldest_first(since: date) -> Iterator[_FailureRow]:
    failures = TestFailure.objects.filter(
        session__at__gte=start_of(since), session__job__isnull=False, interrupted=False
    )
    joined = failures.exclude(IN_MASS_FAILURE).annotate(
        job_id=F("session__job_id"),
        job_name=F("session__job__name"),
        workflow_id=F("session__run__workflow_id"),
        runner=F("session__job__runner"),
        created_at=F("session__job__created_at"),
    )
    rows = joined.order_by("created_at", "job_id").values_list(*_FailureRow._fields)
    return map(_FailureRow._make, rows.iterator())
