"""The tests that failed in some jobs."""

from collections import defaultdict
from collections.abc import Sequence

from dashboards.nightly.legs import FailedTest
from ingest.models import Session, TestFailure
from ingest.models.base import batches
from ingest.parsers.types import FAILING


def failed_tests(job_ids: Sequence[int]) -> dict[int, dict[str, FailedTest]]:
    """For each job, by name and in the order in which they failed. One that was interrupted did not fail."""
    found: dict[int, dict[str, FailedTest]] = {job_id: {} for job_id in job_ids}
    for batch in batches(job_ids):
        failures = TestFailure.objects.filter(session__job__in=batch, outcome__in=FAILING, interrupted=False)
        rows = failures.order_by("session__position", "position", "id").values_list(
            "session__job_id", "test__name", "test_id", "signature_id"
        )
        for job_id, name, test_id, signature_id in rows:
            found[job_id][name] = FailedTest(test_id, signature_id)
    return found


def jobs_that_left_tests_failing(job_ids: Sequence[int]) -> set[int]:
    """Not those that ran their failures, or all their tests, again, and then passed."""
    sessions: dict[int | None, list[Session]] = defaultdict(list)
    for batch in batches(job_ids):
        for session in (
            Session.objects.filter(job__in=batch).only("job_id", "executed", "failed").order_by("position", "id")
        ):
            sessions[session.job_id].append(session)

    return {job_id for job_id in job_ids if _has_lasting_failure(sessions[job_id])}


def _has_lasting_failure(sessions: Sequence[Session]) -> bool:
    for position, session in enumerate(sessions):
        clean_sizes = {later.executed for later in sessions[position + 1 :] if not later.failed}
        if session.failed and not clean_sizes & {session.failed, session.executed}:
            return True
    return False
