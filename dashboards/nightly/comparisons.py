"""What changed for one job between two of its nights."""

from typing import NamedTuple

from dashboards.nightly.leg_history import LegHistory
from dashboards.nightly.legs import Leg, Result
from dashboards.nightly.models import Schedule
from dashboards.suspects.inquiries import Inquiries, Suspected
from dashboards.suspects.models import Subject
from dashboards.verdicts.differences import RunDifferences, compare_jobs
from ingest.models import TestFailure, Workflow
from ingest.work.keys import Asker


class _Comparison(NamedTuple):
    changes: RunDifferences
    subject: Subject


class Comparisons:
    """Of one schedule. Each is made once, since the page and the findings mostly ask for the same."""

    def __init__(self, past: LegHistory, workflow: Workflow) -> None:
        self.past = past
        self._made: dict[tuple[int, int, int | None], _Comparison] = {}
        self._asker = Asker(workflow_id=workflow.pk)
        self.inquiries = Inquiries(workflow.repository_id, Schedule(workflow=workflow).finding_group)

    def with_suspects(self, changes: RunDifferences, subject: Subject) -> Suspected:
        return self.inquiries.about(changes, subject, self._asker)

    def since_last_pass(self, leg: Leg) -> RunDifferences | None:
        if not leg.streak:
            return None
        first_red = leg.streak[0]
        found = self._between(leg, leg.last_pass, first_red.job_id)
        return self.with_suspects(*found).changes if found else None

    def at_onset(self, leg: Leg) -> Suspected | None:
        """What came with the error that it has now."""
        found = self._at_onset(leg)
        return self.with_suspects(*found) if found else None

    def _at_onset(self, leg: Leg) -> _Comparison | None:
        alike = [fault for fault in leg.onset.faults if fault.way == leg.fault.way]
        # A night without its log has borrowed the fault of another.
        job_ids = {job.pk for job in self.past.jobs_of(leg, leg.onset)}
        if own := next((fault for fault in alike if fault.job_id in job_ids), None):
            return self._between(leg, leg.before_onset(), own.job_id, own.failure_id)
        return self._between(leg, leg.before_onset(), leg.onset.job_id, leg.fault.failure_id)

    def blames_release(self, leg: Leg) -> bool:
        """Whether its error names a package that changed as it began."""
        found = self._at_onset(leg)
        changes = found.changes if found else None
        return bool(changes and changes.pin and any(package.in_traceback for package in changes.unusual_packages))

    def _between(
        self, leg: Leg, earlier: Result | None, job_id: int | None, failure_id: int | None = None
    ) -> _Comparison | None:
        """With a `failure_id`, that test's error is explained, and not the job's own cause."""
        if not (earlier and earlier.job_id and job_id):
            return None

        after = self.past.jobs[job_id]
        namesakes = [job for job in self.past.jobs_of(leg, earlier) if job.name == after.name]
        before = namesakes[0] if namesakes else self.past.jobs[earlier.job_id]

        key = (before.pk, after.pk, failure_id)
        if key not in self._made:
            failure = TestFailure.objects.filter(pk=failure_id).only("text", "test_id").first() if failure_id else None
            changes = compare_jobs(before, after, self._asker, failure.text if failure else None)
            self._made[key] = _Comparison(
                changes, Subject(job_id=after.pk, test_id=failure.test_id if failure else None)
            )
        return self._made[key]
