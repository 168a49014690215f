"""What changed for one job between two of its nights."""

from dashboards.nightly.leg_history import LegHistory
from dashboards.nightly.legs import Leg, Result
from dashboards.verdicts.differences import RunDifferences, compare_jobs
from ingest.models import TestFailure
from ingest.work.keys import Asker


class Comparisons:
    """Of one schedule. Each is made once, since the page and the findings mostly ask for the same."""

    def __init__(self, past: LegHistory) -> None:
        self.past = past
        self._made: dict[tuple[int, int, int | None], RunDifferences] = {}

    def since_last_pass(self, leg: Leg) -> RunDifferences | None:
        if not leg.streak:
            return None
        first_red = leg.streak[0]
        return self._between(leg, leg.last_pass, first_red.job_id)

    def at_onset(self, leg: Leg) -> RunDifferences | None:
        """What came with the error that it has now."""
        alike = [fault for fault in leg.onset.faults if fault.way == leg.fault.way]
        # A night without its log has borrowed the fault of another.
        job_ids = {job.pk for job in self.past.jobs_of(leg, leg.onset)}
        if own := next((fault for fault in alike if fault.job_id in job_ids), None):
            return self._between(leg, leg.before_onset(), own.job_id, own.failure_id)
        return self._between(leg, leg.before_onset(), leg.onset.job_id, leg.fault.failure_id)

    def blames_release(self, leg: Leg) -> bool:
        """Whether its error names a package that changed as it began."""
        changes = self.at_onset(leg)
        return bool(changes and changes.pin and any(package.in_traceback for package in changes.unusual_packages))

    def _between(
        self, leg: Leg, earlier: Result | None, job_id: int | None, failure_id: int | None = None
    ) -> RunDifferences | None:
        """With a `failure_id`, that test's error is explained, and not the job's own cause."""
        if not (earlier and earlier.job_id and job_id):
            return None

        after = self.past.jobs[job_id]
        namesakes = [job for job in self.past.jobs_of(leg, earlier) if job.name == after.name]
        before = namesakes[0] if namesakes else self.past.jobs[earlier.job_id]

        key = (before.pk, after.pk, failure_id)
        if key not in self._made:
            error = (
                TestFailure.objects.filter(pk=failure_id).values_list("text", flat=True).first() if failure_id else None
            )
            self._made[key] = compare_jobs(before, after, Asker(workflow_id=after.run.workflow_id), error)
        return self._made[key]
