"""Is this failure mine? In doubt the answer is yes: nothing is waved through on a signature that could be anyone's."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Q, QuerySet

from dashboards.flaky.models import TestState
from dashboards.kit import words
from dashboards.kit.scope import log_link
from dashboards.queue.health import SuspectDays
from dashboards.verdicts.final_jobs import final_jobs
from ingest.models import Failure, Job, Repository, Run, Session, TestFailure
from ingest.parsers.types import FAILING, MACHINE_FAULTS, Category
from ingest.results.passes import load_sets

LABELS = {
    "new": "New here",
    "default": "Already failing on the default branch",
    "flaky": "Known flaky",
    "infrastructure": "Infrastructure",
}
LOOK_BACK = timedelta(days=7)
MAX_TESTS_A_JOB, MAX_JOBS = 20, 100


@dataclass
class Item:
    job: Job
    what: str  # the test, or the step
    error: str
    line: int | None
    label: str = "new"
    reason: str = "It is not known on the default branch, nor as a flake."
    rerun: str = "unlikely"  # likely, unlikely or unsure
    test_id: int | None = None
    followers: int = 0

    @property
    def label_text(self) -> str:
        return LABELS[self.label]

    @property
    def log_url(self) -> str:
        return log_link(self.job.pk, self.line)


def runs_of_commit(repository: Repository, sha: str) -> QuerySet[Run]:
    def starts_with(name: str) -> Q:
        return Q(**{f"{name}__gte": sha, f"{name}__lt": sha + "g"})  # unlike LIKE, a range uses the index

    reported = starts_with("sha") & ~Q(event="issue_comment")
    return repository.run_set.filter(reported | starts_with("tested_sha") | Q(tested_sha=sha[:7])).exclude(
        conclusion="skipped"
    )


def newest_of_each_workflow(runs: Sequence[Run]) -> list[Run]:
    return list({run.workflow_id: run for run in sorted(runs, key=lambda run: run.created_at)}.values())


def current_runs(repository: Repository, number: int) -> tuple[list[Run], list[Run]]:
    """A pull request's runs for its newest commit, with those that comments started, and then all of its runs."""
    every = (
        repository.run_set.filter(pull_request=number)
        .exclude(conclusion="skipped")
        .select_related("workflow", "repository")
    )
    runs = list(every.order_by("-created_at")[:200])
    head = next((run.sha for run in runs if run.event != "issue_comment"), None)
    return newest_of_each_workflow([run for run in runs if run.sha == head or run.event == "issue_comment"]), runs


def triage(runs: Sequence[Run]) -> list[Item]:
    every = [job for jobs in final_jobs(runs).values() for job in jobs]
    jobs = [job for job in every if (cause := job.cause) and cause.signature.category != Category.CANCELLED][:MAX_JOBS]
    if not jobs:
        return []
    failures = TestFailure.objects.filter(session__job__in=jobs, outcome__in=FAILING, interrupted=False)
    by_job = defaultdict(list)
    for failure in failures.select_related("test", "signature", "session").order_by("session_id", "position")[:5000]:
        by_job[failure.session.job_id].append(failure)
    evidence = _Evidence(runs, jobs, [each for job in jobs for each in by_job[job.pk][:MAX_TESTS_A_JOB]])
    items = [item for job in jobs for item in evidence.items(job, by_job[job.pk])]
    return sorted(items, key=lambda item: list(LABELS).index(item.label))


class _Evidence:
    """All that the labels rest on, in a fixed number of queries."""

    def __init__(self, runs: Sequence[Run], jobs: Sequence[Job], failures: Sequence[TestFailure]) -> None:
        self.suspects, tests = SuspectDays(), {failure.test_id for failure in failures}
        self.states = TestState.objects.in_bulk(tests)
        # What the default branch showed by the time that these runs ended; it may have been fixed since.
        start, end = min(run.created_at for run in runs) - LOOK_BACK, max(run.updated_at for run in runs)
        earlier = Run.objects.filter(
            repository_id=runs[0].repository_id, on_default=True, created_at__range=(start, end)
        )
        earlier = earlier.exclude(pk__in=[run.pk for run in runs]).exclude(
            sha__in=[r.sha for r in runs if r.on_default]
        )
        on_default = TestFailure.objects.filter(test__in=tests, session__run__in=earlier, outcome__in=FAILING)
        self.default_failures = {
            each.test_id: each for each in on_default.select_related("session").order_by("session__at")
        }
        variants = {failure.session.variant_id for failure in self.default_failures.values()}
        self.default_sessions = list(
            Session.objects.filter(variant__in=variants, run__in=earlier, at__gte=start)
            .defer("durations", "counts")
            .order_by("-at")[:500]
        )
        self.sets = load_sets(session.passed_id for session in self.default_sessions)
        self.workflows = {run.pk: run.workflow_id for run in runs}
        alike = earlier.filter(workflow_id__in={self.workflows[job.run_id] for job in jobs})
        ended = Job.objects.filter(run__in=alike, name__in={job.name for job in jobs}, is_copy=False)
        outcomes = ended.filter(conclusion__in=("success", "failure")).order_by("created_at")
        self.default_jobs = {
            (workflow, name): signature
            for workflow, name, signature in outcomes.values_list("run__workflow_id", "name", "failure__signature_id")
        }
        own = Failure.objects.filter(job__run__in=runs).values_list("job__run_id", "job__name", "signature_id")
        self.repeats = [*own]

    def items(self, job: Job, failures: Sequence[TestFailure]) -> list[Item]:
        cause = job.failure
        whole = Item(job, cause.test_name or cause.step or job.name, cause.text, cause.line)
        if self._is_infrastructure(whole, cause, bool(failures)):
            return [whole]
        if not failures:
            self._label_job(whole, cause)
            return [whole]
        session = failures[0].session
        mass = session.executed >= 10 and session.failed > session.executed / 2
        items = []
        for failure in failures[:MAX_TESTS_A_JOB]:
            items.append(Item(job, failure.test.name, failure.text, failure.line, test_id=failure.test_id))
            self._label_test(items[-1], failure, mass)
        shown = items[:1] if mass and items[0].label == "new" else items
        shown[-1].followers = len(failures) - len(shown)
        if shown[-1].followers and all(item.label != "new" for item in shown):  # those were not looked at
            rest = failures[len(shown)]
            shown[-1].followers = 0
            reason = "Too many tests failed to check each one."
            shown.append(
                Item(job, rest.test.name, rest.text, rest.line, reason=reason, followers=len(failures) - len(shown) - 1)
            )
        return shown

    def _times_seen(self, job: Job) -> int:
        return self.repeats.count((job.run_id, job.name, job.failure.signature_id))

    def _is_infrastructure(self, item: Item, cause: Failure, has_tests: bool) -> bool:
        category = cause.signature.category
        if category in MACHINE_FAULTS or (category == Category.NETWORK and not has_tests):
            if self._times_seen(item.job) > 1:
                item.reason, item.rerun = f"It looks like a {category} fault, but it came back on a re-run.", "unsure"
                return True
            item.label, item.rerun, item.reason = "infrastructure", "likely", f"The cause is a {category} fault."
            if self.suspects.cover(item.job.runner, item.job.created_at):
                item.reason += f" It ran on {item.job.runner}, which fails more than its peers."
            return True
        return False

    def _label_job(self, item: Item, cause: Failure) -> None:
        if self.default_jobs.get((self.workflows[item.job.run_id], item.job.name)) == cause.signature_id:
            if cause.signature.generic:
                item.reason = (
                    "The job also fails on the default branch, but the error is too generic to call it the same."
                )
            else:
                item.label, item.reason = (
                    "default",
                    "The same job last ended with the same error on the default branch.",
                )
        self._note_suspect(item)

    def _note_suspect(self, item: Item) -> None:
        if item.label == "new" and self.suspects.cover(item.job.runner, item.job.created_at):
            item.reason += f" It ran on {item.job.runner}, which fails more than its peers."
            item.rerun = "unsure"

    def _still_fails_on_default(self, there: TestFailure) -> bool:
        later = (
            s for s in self.default_sessions if s.at > there.session.at and s.variant_id == there.session.variant_id
        )
        return not any(there.test_id in self.sets[s.passed_id] or (s.complete and s.unnamed_passes) for s in later)

    def _label_test(self, item: Item, failure: TestFailure, mass: bool) -> None:
        there, state, generic = (
            self.default_failures.get(failure.test_id),
            self.states.get(failure.test_id),
            failure.signature.generic,
        )
        known_flake = state and state.state == "flaky" and failure.signature_id in state.flake_signatures and not mass
        if (
            there
            and there.signature_id == failure.signature_id
            and self._still_fails_on_default(there)
            and not known_flake
        ):
            if generic and (there.text != failure.text or failure.text == "Test failed"):
                item.reason = (
                    "The test also fails on the default branch, but the error is too generic to call it the same."
                )
            else:
                item.label = "default"
                item.reason = f"It failed the same way on the default branch on {words.moment(there.session.at)}."
        elif state and known_flake:
            if self._times_seen(item.job) > 1:
                item.reason = "The test is flaky, but it failed on a re-run too."
            elif generic:
                item.reason, item.rerun = (
                    "The test is flaky, but this error is too generic to call it that flake.",
                    "unsure",
                )
            else:
                item.label, item.rerun = "flaky", "likely"
                item.reason = f"It has flaked with this error before ({words.count(state.failures, 'time')} in all)."
        elif state and state.state == "flaky":
            item.reason = "The test is flaky, but has not flaked in this way."
        self._note_suspect(item)


def verdict_of(items: Sequence[Item]) -> str:
    if not items:
        return ""
    if new := sum(item.label == "new" for item in items):
        look = words.count(new, "failure looks", "failures look")
        return f"{look} new here, and a re-run alone is unlikely to turn it green."
    if all(item.rerun == "likely" for item in items):
        return "Nothing here looks new. A re-run is likely to help."
    return "Nothing here looks new, but a re-run will not help until the default branch is fixed."
