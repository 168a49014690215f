"""What is known from elsewhere about some runs' failures. It takes a fixed number of queries, however many failed."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import QuerySet

from dashboards.flaky.models import TestState
from dashboards.queue.health import SuspectDays
from ingest.models import Failure, Job, Run, Session, TestFailure
from ingest.parsers.types import FAILING
from ingest.results.passes import load_sets

LOOK_BACK = timedelta(days=7)  # reaches even a weekly run of the default branch
MAX_DEFAULT_SESSIONS = 500  # the newest, which are the ones that can show a fix


class DefaultBranch:
    """What the default branch showed by the time that the runs ended. It may have been fixed since."""

    def __init__(self, runs: Sequence[Run], jobs: Sequence[Job], test_ids: set[int]) -> None:
        start = min(run.created_at for run in runs) - LOOK_BACK
        default_runs = _default_runs(runs, start)

        self._test_failures = _latest_test_failures(default_runs, test_ids)
        variant_ids = {failure.session.variant_id for failure in self._test_failures.values()}
        self._sessions = _latest_sessions(default_runs, variant_ids, start)
        self._passed_sets = load_sets(session.passed_id for session in self._sessions)
        self._job_signatures = _latest_job_signatures(default_runs, jobs)

    def job_ended_alike(self, job: Job) -> bool:
        """Whether the same job last ended with the same error."""
        return self._job_signatures.get((job.run.workflow_id, job.name)) == job.failure.signature_id

    def unfixed_failure_like(self, failure: TestFailure) -> TestFailure | None:
        """The test's latest failure, if it has the same signature and the test has not passed since."""
        latest = self._test_failures.get(failure.test_id)
        if not latest or latest.signature_id != failure.signature_id:
            return None
        return None if self._has_passed_since(latest) else latest

    def _has_passed_since(self, failure: TestFailure) -> bool:
        for session in self._sessions:
            if session.variant_id != failure.session.variant_id or session.at <= failure.session.at:
                continue

            named_as_passing = failure.test_id in self._passed_sets[session.passed_id]
            is_quiet = session.complete and session.unnamed_passes
            if named_as_passing or is_quiet:
                return True
        return False


class Precedents:
    def __init__(self, runs: Sequence[Run], jobs: Sequence[Job], test_ids: set[int]) -> None:
        self.default_branch = DefaultBranch(runs, jobs, test_ids)
        self.test_states = TestState.objects.defer("reasons").in_bulk(test_ids)
        self._suspects = SuspectDays()

        in_every_attempt = Failure.objects.filter(job__run__in=runs)
        self._times_seen = Counter(in_every_attempt.values_list("job__run_id", "job__name", "signature_id"))

    def came_back_on_rerun(self, job: Job) -> bool:
        return self._times_seen[job.run_id, job.name, job.failure.signature_id] > 1

    def ran_on_suspect(self, job: Job) -> bool:
        return self._suspects.cover(job.runner, job.created_at)


def _default_runs(runs: Sequence[Run], start: datetime) -> QuerySet[Run]:
    """Without the runs themselves and the others of their commit, since a failure is no precedent for itself."""
    end = max(run.updated_at for run in runs)
    own_ids = [run.pk for run in runs]
    own_commits = [run.sha for run in runs if run.on_default]

    candidates = Run.objects.filter(
        repository_id=runs[0].repository_id, on_default=True, created_at__range=(start, end)
    )
    return candidates.exclude(pk__in=own_ids).exclude(sha__in=own_commits)


def _latest_test_failures(runs: QuerySet[Run], test_ids: set[int]) -> dict[int, TestFailure]:
    failures = TestFailure.objects.filter(
        test__in=test_ids, session__run__in=runs, outcome__in=FAILING, interrupted=False
    )
    oldest_first = failures.select_related("session").order_by("session__at")
    return {failure.test_id: failure for failure in oldest_first}


def _latest_sessions(runs: QuerySet[Run], variant_ids: set[int], start: datetime) -> list[Session]:
    sessions = Session.objects.filter(variant__in=variant_ids, run__in=runs, at__gte=start)
    return list(sessions.defer("durations", "counts").order_by("-at")[:MAX_DEFAULT_SESSIONS])


def _latest_job_signatures(runs: QuerySet[Run], jobs: Sequence[Job]) -> dict[tuple[int, str], int | None]:
    """By workflow and name. None for a job that last passed."""
    namesakes = Job.objects.filter(
        run__in=runs.filter(workflow_id__in={job.run.workflow_id for job in jobs}),
        name__in={job.name for job in jobs},
        is_copy=False,
        conclusion__in=("success", "failure"),
    )
    oldest_first = namesakes.order_by("created_at").values_list("run__workflow_id", "name", "failure__signature_id")
    return {(workflow_id, name): signature_id for workflow_id, name, signature_id in oldest_first}
