"""Which jobs a figure counts. The roll-ups and the list of jobs go by the same conditions, so they cannot drift."""

from django.db.models import Case, Q, When

from ingest.models import TestFailure
from ingest.parsers.types import Category

PICKED_UP = Q(wait_s__isnull=False)  # a copy or a skipped job has no wait

# It was cancelled, or GitHub gave up on it, before any runner took it.
ABANDONED = Q(
    Q(conclusion="cancelled") | Q(failure__signature__category=Category.NO_RUNNER),
    runner="",
    is_copy=False,
    completed_at__isnull=False,
)

# It has a cause, other than a plain cancellation.
FAILED = Q(failure__isnull=False, is_copy=False) & ~Q(failure__signature__category=Category.CANCELLED)

# A machine's figure does not wait for the cause to be read.
FAILED_ON_RUNNER = PICKED_UP & (FAILED | Q(conclusion__in=("failure", "timed_out")))


def holds(condition: Q) -> Case:
    """As a column of a job's row."""
    return Case(When(condition, then=True), default=False)


def failed_test(test_id: int) -> Q:
    """The test failed in it, once or more, even if it then passed on a retry."""
    failures = TestFailure.objects.filter(test_id=test_id, interrupted=False)
    return Q(pk__in=failures.values("session__job_id"), is_copy=False)
