"""The failures of a pull request or a commit, each labelled by assessment.py."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from django.db.models import Q

from dashboards.failures.assessment import (
    NOT_CHECKED,
    assess_infrastructure,
    assess_job,
    assess_test,
    is_infrastructure,
)
from dashboards.failures.labels import Assessment, Item, Label, Rerun
from dashboards.failures.precedents import Precedents
from dashboards.kit import words
from dashboards.verdicts.final_jobs import final_jobs
from dashboards.verdicts.mass_failure import is_mass_failure
from ingest.models import Job, Repository, Run, TestFailure
from ingest.parsers.types import FAILING, Category

# These bound the work for a change that breaks everything.
MAX_RUNS = 200
MAX_JOBS = 100
MAX_TESTS_A_JOB = 20
MAX_TEST_FAILURES = 5000

SHORT_SHA = 7  # digits, as a log may give the tested commit
COMMENT_EVENT = "issue_comment"  # such a run reports the default branch's commit, whatever it tests


class PullRequestRuns(NamedTuple):
    current: list[Run]  # of each workflow, for the newest commit or started by a comment
    every: list[Run]  # newest first

    @property
    def commits(self) -> list[str]:
        return _commits_of(self.every)


@dataclass
class JobTests:
    failures: list[TestFailure] = field(default_factory=list)  # in the order in which they ran
    interrupted: set[str] = field(default_factory=set)  # by name


def current_runs(repository: Repository, number: int) -> PullRequestRuns:
    runs = _latest_runs(repository, Q(pull_request=number))
    newest_commit = _commits_of(runs)[:1]
    current = [run for run in runs if run.sha in newest_commit or run.event == COMMENT_EVENT]
    return PullRequestRuns(newest_of_each_workflow(current), runs)


def runs_of_commit(repository: Repository, sha: str) -> list[Run]:
    """Newest first. `sha` may be abbreviated."""
    # "g" sorts after every hexadecimal digit. Unlike LIKE, a range uses the index.
    beyond = sha + "g"
    reported = Q(sha__gte=sha, sha__lt=beyond) & ~Q(event=COMMENT_EVENT)
    tested = Q(tested_sha__gte=sha, tested_sha__lt=beyond) | Q(tested_sha=sha[:SHORT_SHA])
    return _latest_runs(repository, reported | tested)


def newest_of_each_workflow(runs: Sequence[Run]) -> list[Run]:
    oldest_first = sorted(runs, key=lambda run: run.created_at)
    by_workflow = {run.workflow_id: run for run in oldest_first}
    return list(by_workflow.values())


def triage(runs: Sequence[Run]) -> list[Item]:
    jobs = _failed_jobs(runs)
    if not jobs:
        return []

    tests_by_job = _tests_of(jobs)
    test_ids: set[int] = set()
    for tests in tests_by_job.values():
        test_ids.update(failure.test_id for failure in tests.failures[:MAX_TESTS_A_JOB])
    precedents = Precedents(runs, jobs, test_ids)

    items = []
    for job in jobs:
        items += _items_of(job, tests_by_job[job.pk], precedents)
    return sorted(items, key=lambda item: list(Label).index(item.label))


def verdict_of(items: Sequence[Item]) -> str:
    if not items:
        return ""

    new = [item for item in items if item.label == Label.NEW]
    if new:
        failures_look = words.count(len(new), "failure looks", "failures look")
        return f"{failures_look} new here, and a re-run alone is unlikely to turn it green."

    if all(item.rerun == Rerun.LIKELY for item in items):
        return "Nothing here looks new. A re-run is likely to help."
    return "Nothing here looks new, but a re-run will not help until the default branch is fixed."


def _latest_runs(repository: Repository, wanted: Q) -> list[Run]:
    runs = repository.run_set.filter(wanted).exclude(conclusion="skipped")
    return list(runs.select_related("workflow", "repository").order_by("-created_at")[:MAX_RUNS])


def _commits_of(runs: Sequence[Run]) -> list[str]:
    return list(dict.fromkeys(run.sha for run in runs if run.event != COMMENT_EVENT))


def _failed_jobs(runs: Sequence[Run]) -> list[Job]:
    failed = []
    for jobs in final_jobs(runs).values():
        for job in jobs:
            if job.cause and job.cause.signature.category != Category.CANCELLED:
                failed.append(job)
    return failed[:MAX_JOBS]


def _tests_of(jobs: Sequence[Job]) -> dict[int, JobTests]:
    failures = TestFailure.objects.filter(session__job__in=jobs, outcome__in=FAILING)
    in_order = failures.select_related("test", "signature", "session").order_by("session_id", "position")

    by_job: dict[int, JobTests] = defaultdict(JobTests)
    for failure in in_order[:MAX_TEST_FAILURES]:
        tests = by_job[failure.session.job_id]  # type: ignore[index]  # the filter leaves none without a job
        if failure.interrupted:
            tests.interrupted.add(failure.test.name)
        else:
            tests.failures.append(failure)
    return by_job


def _items_of(job: Job, tests: JobTests, precedents: Precedents) -> list[Item]:
    if is_infrastructure(job.failure.signature.category, has_failed_tests=bool(tests.failures)):
        return [_job_item(job, tests, assess_infrastructure(job, precedents))]
    if not tests.failures:
        return [_job_item(job, tests, assess_job(job, precedents))]
    return _test_items(job, tests.failures, precedents)


def _job_item(job: Job, tests: JobTests, assessment: Assessment) -> Item:
    cause = job.failure
    what = cause.test_name or cause.step or job.name
    if cause.test_name in tests.interrupted:
        what += " (interrupted)"
    return Item(job=job, what=what, error=cause.text, line=cause.line, assessment=assessment)


def _test_items(job: Job, failures: Sequence[TestFailure], precedents: Precedents) -> list[Item]:
    session = failures[0].session
    in_mass_failure = is_mass_failure(executed=session.executed, failed=session.failed)

    items = []
    for failure in failures[:MAX_TESTS_A_JOB]:
        assessment = assess_test(job, failure, precedents, in_mass_failure)
        items.append(_test_item(job, failure, assessment))

    if in_mass_failure and items[0].label == Label.NEW:
        # The first one is taken to be the cause of the rest.
        items = items[:1]

    has_unlisted = len(items) < len(failures)
    if has_unlisted and all(item.label != Label.NEW for item in items):
        # A new failure may hide among those, so the job is not waved through.
        unchecked = _test_item(job, failures[len(items)], NOT_CHECKED)
        items.append(replace(unchecked, test_id=None))

    items[-1] = replace(items[-1], followers=len(failures) - len(items))
    return items


def _test_item(job: Job, failure: TestFailure, assessment: Assessment) -> Item:
    return Item(
        job=job,
        what=failure.test.name,
        error=failure.text,
        line=failure.line,
        assessment=assessment,
        test_id=failure.test_id,
    )
