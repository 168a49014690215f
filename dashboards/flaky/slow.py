"""The report of slow tests and jobs, from what timing.py stored."""

from pydantic import BaseModel

from dashboards.flaky.models import JobTiming, TestTiming
from dashboards.kit.reports import EVERY_ROW, Paging, Report
from dashboards.kit.scope import Scope

NEAR_TIMEOUT = 0.75  # of it; one slow run may then reach it
GROWN_FACTOR = 1.15  # less is within the difference between two machines


class SlowTest(BaseModel):
    id: str
    test_id: int
    repository: str
    workflow: str
    variant: str
    seconds: float
    earlier_s: float | None
    added_s: float


class DriftingJob(BaseModel):
    repository: str
    workflow: str
    workflow_id: int | None
    variant: str
    seconds: float
    earlier_s: float | None
    limit_s: float | None
    days_left: float | None

    @property
    def share_of_limit(self) -> float | None:
        return self.seconds / self.limit_s if self.limit_s else None


class SlowReport(Report):
    tests: list[SlowTest]
    jobs: list[DriftingJob]


def slow(scope: Scope, paging: Paging = EVERY_ROW) -> SlowReport:
    """The slowing and the slowest tests, and jobs that grow or are near their timeout."""
    timings = TestTiming.objects.filter(repository_id__in=scope.ids, last_run__gte=scope.start)
    if paging.search:
        timings = timings.filter(test__name__icontains=paging.search)

    ordered = timings.order_by("-added_s", "-seconds", "variant_id", "test_id")
    shown = paging.of_query(ordered.prefetch_related("test", "variant__workflow"), {"id": "test__name"})

    return SlowReport(
        since=scope.since,
        total=timings.count(),
        tests=[_slow_test(timing, scope) for timing in shown],
        jobs=_drifting_jobs(scope),
    )


def _slow_test(timing: TestTiming, scope: Scope) -> SlowTest:
    return SlowTest(
        id=timing.test.name,
        test_id=timing.test_id,
        repository=scope.name(timing.repository_id),
        workflow=timing.variant.workflow.name if timing.variant.workflow else "",
        variant=str(timing.variant),
        seconds=timing.seconds,
        earlier_s=timing.earlier_s,
        added_s=timing.added_s,
    )


def _drifting_jobs(scope: Scope) -> list[DriftingJob]:
    """Those nearest their timeout come first."""
    timings = JobTiming.objects.filter(repository_id__in=scope.ids, last_run__gte=scope.start)
    jobs = [
        DriftingJob(
            repository=scope.name(timing.repository_id),
            workflow=timing.variant.workflow.name if timing.variant.workflow else "",
            workflow_id=timing.variant.workflow_id,
            variant=str(timing.variant),
            seconds=timing.seconds,
            earlier_s=timing.earlier_s,
            limit_s=timing.limit_s,
            days_left=timing.days_left,
        )
        for timing in timings.select_related("variant__workflow")
        if _is_drifting(timing)
    ]
    return sorted(jobs, key=lambda job: (-(job.share_of_limit or 0), job.variant))


def _is_drifting(timing: JobTiming) -> bool:
    if timing.limit_s and timing.seconds > NEAR_TIMEOUT * timing.limit_s:
        return True
    return bool(timing.earlier_s and timing.seconds > GROWN_FACTOR * timing.earlier_s)
