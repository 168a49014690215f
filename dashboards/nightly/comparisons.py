"""What changed for one job between two of its nights."""

from dashboards.nightly.leg_history import LegHistory
from dashboards.nightly.legs import Leg, Result
from dashboards.verdicts.differences import RunDifferences, compare_jobs
from ingest.work.keys import Asker


class Comparisons:
    """Of one schedule. Each is made once, since the page and the findings mostly ask for the same."""

    def __init__(self, past: LegHistory) -> None:
        self.past = past
        self._made: dict[tuple[int, int], RunDifferences] = {}

    def since_last_pass(self, leg: Leg) -> RunDifferences | None:
        if not leg.streak:
            return None
        first_red = leg.streak[0]
        return self._between(leg, leg.last_pass, first_red.job_id)

    def at_onset(self, leg: Leg) -> RunDifferences | None:
        """What came with the error that it has now."""
        alike = [fault.job_id for fault in leg.onset.faults if fault.way == leg.fault.way]
        # A night without its log has borrowed the fault of another.
        own = [job.pk for job in self.past.jobs_of(leg, leg.onset) if job.pk in alike]
        return self._between(leg, leg.before_onset(), own[0] if own else leg.onset.job_id)

    def _between(self, leg: Leg, earlier: Result | None, job_id: int | None) -> RunDifferences | None:
        if not (earlier and earlier.job_id and job_id):
            return None

        after = self.past.jobs[job_id]
        namesakes = [job for job in self.past.jobs_of(leg, earlier) if job.name == after.name]
        before = namesakes[0] if namesakes else self.past.jobs[earlier.job_id]

        key = (before.pk, after.pk)
        if key not in self._made:
            self._made[key] = compare_jobs(before, after, Asker(workflow_id=after.run.workflow_id))
        return self._made[key]
