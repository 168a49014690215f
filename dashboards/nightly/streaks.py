"""Inside a streak: what is new each night, who else broke, and whether a fix has shown itself."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from django.db.models import Q

from dashboards.nightly.history import History, JudgedNight
from dashboards.nightly.stored import Sample, StoredSibling, StreakNight, Turnover
from dashboards.verdicts.final_jobs import JobsByRun
from dashboards.verdicts.runs import verdicts_of
from dashboards.verdicts.types import RED, Verdict
from ingest.models import Failure, Job, Run, TestFailure
from ingest.parsers.types import FAILING, Category
from ingest.results.legs import Legs

MAX_NIGHTS = 60  # of a longer streak, only the latest are gone through
SAMPLE_NAMES = 12  # the run's page has the rest
TOGETHER = timedelta(hours=18)  # failures this near are of one night, and the next night's are not
MAX_SIBLING_FAILURES = 200  # one error can break hundreds of jobs, of only a few workflows
FIX_CANDIDATES = 2  # each is judged with its own history, which is slow


@dataclass
class _Seen:
    """The ways in which the streak has failed so far."""

    signatures: set[tuple[str, int]] = field(default_factory=set)  # each with the leg that it broke
    tests: set[str] = field(default_factory=set)
    legs: Legs = field(default_factory=Legs)

    def first_new_failure(self, failed_jobs: Sequence[Job]) -> int | None:
        """The id of the first job that fails in a new way. From then on, all their ways count as seen."""
        new_ids = []
        for job in failed_jobs:
            cause = job.failure
            way = (self.legs.name(job.run.workflow_id, job.name), cause.signature_id)
            # Shuffled tests take turns at failing first, and a generic signature names the test.
            is_known_test = cause.signature.generic and cause.test_name in self.tests
            if way not in self.signatures and not is_known_test:
                new_ids.append(job.pk)
            self.signatures.add(way)
        return new_ids[0] if new_ids else None


def night_by_night(history: History) -> list[StreakNight]:
    failing_tests = _failing_tests(history.streak_runs[-MAX_NIGHTS:], history.jobs)
    seen = _Seen()
    previous_tests: list[str] = []
    previous_causes: list[str] = []

    nights = []
    for night in history.streak[-MAX_NIGHTS:]:
        if not night.run:
            continue

        failed_jobs = _failed_jobs(night, history.jobs_of(night), seen.legs)
        tests = _distinct(failing_tests[night.run.pk])
        causes = _distinct(job.failure.signature.text for job in failed_jobs)
        streak_night = StreakNight(
            run_id=night.run.pk,
            at_text=night.run.created_at.isoformat(),
            new_failure_job_id=seen.first_new_failure(failed_jobs),
            tests=_turnover(previous_tests, tests),
            causes=_turnover(previous_causes, causes),
        )
        nights.append(streak_night)

        seen.tests.update(tests)
        previous_tests = tests or previous_tests
        previous_causes = causes or previous_causes
    return nights


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))


def _failing_tests(runs: Sequence[Run], jobs: JobsByRun) -> dict[int, list[str]]:
    """Their names for each run, in the order in which they failed. A test that was interrupted did not fail."""
    run_of_job = {}
    for run in runs:
        for job in jobs[run.pk]:
            if job.tests_failed:
                run_of_job[job.pk] = run.pk

    failures = TestFailure.objects.filter(session__run__in=runs, outcome__in=FAILING, interrupted=False)
    in_order = failures.order_by("session__job_id", "session__position", "position")

    failing: dict[int, list[str]] = {run.pk: [] for run in runs}
    for job_id, test_name in in_order.values_list("session__job_id", "test__name"):
        if job_id in run_of_job:  # otherwise it is of an earlier attempt
            failing[run_of_job[job_id]].append(test_name)
    return failing


def _failed_jobs(night: JudgedNight, jobs: Sequence[Job], legs: Legs) -> list[Job]:
    """Those of the red legs that have a cause of their own."""
    red_families = {family for family, leg in night.judgement.legs.items() if leg.verdict in RED}

    failed = []
    for job in jobs:
        has_own_cause = job.cause and job.cause.signature.category != Category.CANCELLED
        if has_own_cause and legs.name(job.run.workflow_id, job.name) in red_families:
            failed.append(job)
    return failed


def _turnover(before: Sequence[str], now: Sequence[str]) -> Turnover:
    failed_before = set(before)
    fails_now = set(now)

    new = [name for name in now if name not in failed_before]
    continuing = [name for name in now if name in failed_before]
    fixed = []
    if now:  # a night that hung or never reached its tests has fixed none of them
        fixed = [name for name in before if name not in fails_now]
    return Turnover(new=_sample(new), continuing=_sample(continuing), fixed=_sample(fixed))


def _sample(found: list[str]) -> Sample:
    return Sample(count=len(found), first=found[:SAMPLE_NAMES])


def siblings(run: Run, jobs: Sequence[Job]) -> list[StoredSibling]:
    """The other workflows of the default branch that this run's errors broke at about the same time."""
    signature_ids = []
    for job in jobs:
        if job.conclusion == "failure" and job.cause and not job.cause.signature.generic:
            signature_ids.append(job.cause.signature_id)

    same_errors = Failure.objects.filter(
        signature__in=signature_ids,
        repository_id=run.repository_id,
        at__range=(run.created_at - TOGETHER, run.created_at + TOGETHER),
        job__run__on_default=True,
    )
    newest_first = same_errors.exclude(job__run__workflow_id=run.workflow_id).order_by("-at")
    rows = newest_first.values_list("job__run__workflow__name", "job__run_id")

    earliest_run_ids = dict(rows[:MAX_SIBLING_FAILURES])  # a workflow's last row replaces its others
    return [StoredSibling(workflow, run_id) for workflow, run_id in sorted(earliest_run_ids.items())]


def fixing_run_id(last_red: Run) -> int | None:
    """A run that a person started after the last red night, and that really passed."""
    by_a_person = Q(event="workflow_dispatch") | Q(event="push", on_default=True)
    later_green = Run.objects.filter(
        by_a_person,
        workflow_id=last_red.workflow_id,
        created_at__gt=last_red.created_at,
        conclusion="success",
    )

    for run in later_green.order_by("-created_at")[:FIX_CANDIDATES]:
        judgement = verdicts_of([run])[run.pk]
        if judgement.verdict == Verdict.PASSED:
            return run.pk
    return None
