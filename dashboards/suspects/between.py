"""Gathering what other runs showed on the commits of a range."""

from collections.abc import Iterator, Sequence, Set
from datetime import timedelta
from itertools import groupby
from typing import NamedTuple

from django.db.models import Q, QuerySet

from dashboards.suspects.rules.commits import Range
from dashboards.suspects.rules.terms import Trial
from dashboards.suspects.symptoms import Break
from ingest import names
from ingest.models import Failure, Job, Run, Session, TestFailure
from ingest.parsers.types import FAILING, PASSING
from ingest.results.legs import Legs
from ingest.results.passes import load_sets

MAX_RUNS = 300  # the newest
MAX_JOBS = 600
MAX_SESSIONS = 2000
MAX_ALIKE = 500
LOOK_BACK = timedelta(days=14)  # for the same failure, before the last pass
EARLIER_SPELLS = 2  # one may have been a break that was mended, and has now been brought back
WHOLE_SUITE = 0.9  # of the failed job's tests, which a pass that names none must have run

_Place = tuple[int, str]  # a workflow, and the identity of one of its jobs
_MANUAL = "workflow_dispatch"
_QUEUED = "merge_group"


class Alike(NamedTuple):
    """A job that failed in the same way."""

    job: Job
    was_healed: bool = False  # it passed on a retry or a re-run


def failures_alike(found: Break) -> list[Alike]:
    """From some time before the last pass. An error that says little is alike only in the same test or job."""
    if not (found.signature and found.job and found.before):
        return []

    since = found.before.created_at - LOOK_BACK
    healed = set()
    causes = Failure.objects.filter(signature=found.signature, repository_id=found.job.repository_id, at__gte=since)
    if found.signature.generic:
        causes = causes.filter(job__name=found.job.name, test_name=found.failure.test.name if found.failure else "")
    job_ids = set(causes.order_by("at", "pk").values_list("job_id", flat=True)[:MAX_ALIKE])

    if found.failure:
        same = TestFailure.objects.filter(
            test_id=found.failure.test_id, signature=found.signature, session__at__gte=since
        )
        for job_id, outcome in same.order_by("session__at").values_list("session__job_id", "outcome")[:MAX_ALIKE]:
            job_ids.add(job_id)
            if outcome in PASSING:
                healed.add(job_id)

    jobs = Job.objects.filter(pk__in=job_ids - {None}, is_copy=False).select_related("run").defer("steps")
    return [Alike(job, job.pk in healed or _passed_on_rerun(job)) for job in jobs.order_by("created_at", "pk")]


def _passed_on_rerun(job: Job) -> bool:
    return job.run.attempt > job.attempt and job.run.conclusion == "success"


def comes_and_goes(found: Break, alike: Sequence[Alike]) -> bool:
    """It has passed on a retry, or this job had it more than once, and recovered, shortly before."""
    if any(each.was_healed for each in alike):
        return True
    if not (found.before and found.job):
        return False

    name = names.identity(found.job.name)
    own = [each.job.run for each in alike if names.identity(each.job.name) == name]
    red = {run.pk for run in own if run.on_default and run.workflow_id == found.before.workflow_id}
    earlier = Run.objects.filter(
        workflow_id=found.before.workflow_id,
        on_default=True,
        created_at__range=(found.before.created_at - LOOK_BACK, found.before.created_at),
    )
    if not earlier.filter(pk__in=red).exists():
        return False
    decided = earlier.filter(Q(pk__in=red) | Q(conclusion="success")).order_by("-created_at", "pk")
    were_red = [run_id in red for run_id in decided.values_list("pk", flat=True)[:MAX_RUNS]]
    return sum(is_red for is_red, _runs in groupby(were_red)) >= EARLIER_SPELLS


def trials_of(found: Break, commits: Range, alike: Sequence[Alike]) -> list[Trial]:
    if found.series_id or not (found.job and found.before and found.after):
        return []

    shas = {*commits.shas, commits.base}
    of_branch = [each.job for each in alike if _tests_the_branch(each.job.run)]
    # Another job that had this error by the time of the pass has it for a reason of its own.
    passed_at = found.before.created_at
    had_it = {_place(job) for job in of_branch if job.created_at <= passed_at or _commit_of(job) == commits.base}
    had_it.discard((found.after.workflow_id, names.identity(found.job.name)))
    failed = [job for job in of_branch if _commit_of(job) in shas and _place(job) not in had_it]
    showing_it = {_place(job) for job in of_branch} - had_it
    trials = [
        Trial(_commit_of(job), has_passed=False, at=job.created_at)
        for job in failed
        if _commit_of(job) != commits.base or job.created_at > found.before.created_at
    ]
    by_hand = [each.job for each in alike if each.job.run.event == _MANUAL and each.job.created_at > passed_at]
    trials += [Trial(_commit_of(job), has_passed=False, is_manual=True) for job in by_hand if _commit_of(job) in shas]
    return [*trials, *_passes(found, found.job, found.after, commits, showing_it)]


def gap_of(found: Break, trials: Sequence[Trial]) -> timedelta | None:
    """From the last pass to the first failure: the time in which something outside would have had to change."""
    if not (found.before and found.after):
        return None
    sure = [trial for trial in trials if trial.is_like_for_like and not trial.is_manual]
    passes = [trial.at for trial in sure if trial.at and trial.has_passed]
    failures = [trial.at for trial in sure if trial.at and not trial.has_passed]
    return min([found.after.created_at, *failures]) - max([found.before.created_at, *passes])


def _place(job: Job) -> _Place:
    return job.run.workflow_id, names.identity(job.name)


def _tests_the_branch(run: Run) -> bool:
    """A pull request's run tests a merge, and a manual one whatever its inputs say, whichever commit they name."""
    return (run.on_default and run.event != _MANUAL) or run.event == _QUEUED


def _commit_of(job: Job) -> str:
    if job.run.event == _MANUAL and job.notes.commit:
        return job.notes.commit
    return job.run.tested_sha or job.run.sha


def _runs_on(commits: Range, repository_id: int) -> QuerySet[Run]:
    on_commits = Q(sha__in=commits.shas, tested_sha="") | Q(tested_sha__in=commits.shas)
    of_branch = Q(on_default=True) | Q(event__in=(_QUEUED, _MANUAL))
    runs = Run.objects.filter(on_commits, of_branch, repository_id=repository_id)
    return runs.order_by("-created_at", "-pk")


def _passes(found: Break, broken: Job, after: Run, commits: Range, showing_it: Set[_Place]) -> Iterator[Trial]:
    """`showing_it` are the jobs that have come to fail alike, so that their passes count like this job's own."""
    run_ids = list(_runs_on(commits, broken.repository_id).values_list("pk", flat=True)[:MAX_RUNS])
    named = _jobs_where_it_passed(found.failure.test_id, run_ids) - {broken.pk} if found.failure else set()
    green = Q(run__workflow_id=after.workflow_id, name=broken.name, conclusion="success")
    jobs = Job.objects.filter(green | Q(pk__in=named), run_id__in=run_ids, is_copy=False).select_related("run")

    legs = Legs()
    own_leg = (after.workflow_id, legs.name(after.workflow_id, broken.name))
    for job in jobs.order_by("-created_at", "pk")[:MAX_JOBS]:
        is_own = (job.run.workflow_id, legs.name(job.run.workflow_id, job.name)) == own_leg
        trial = Trial(_commit_of(job), has_passed=True, is_manual=job.run.event == _MANUAL, at=job.created_at)
        if job.pk in named:
            yield trial._replace(is_like_for_like=is_own or _place(job) in showing_it)
        elif _did_the_same(job, broken, found):
            yield trial


def _jobs_where_it_passed(test_id: int, run_ids: Sequence[int]) -> set[int]:
    sessions = Session.objects.filter(run_id__in=run_ids, job__isnull=False).order_by("-at", "job_id")
    rows = list(sessions.values_list("job_id", "passed_id")[:MAX_SESSIONS])
    with_it = {set_id for set_id, tests in load_sets(set_id for _job_id, set_id in rows).items() if test_id in tests}
    failed = TestFailure.objects.filter(test_id=test_id, session__run_id__in=run_ids, outcome__in=FAILING)
    passed = {job_id for job_id, set_id in rows if set_id in with_it}
    return set(sorted(passed - set(failed.values_list("session__job_id", flat=True)))[-MAX_JOBS:])


def _did_the_same(green: Job, broken: Job, found: Break) -> bool:
    """A push often runs less than a night does, and a pass that left out the failing part says nothing."""
    if found.failure:
        names_none = green.sessions.filter(unnamed_passes__gt=0).exists()
        ran_all = bool(broken.tests_run) and (green.tests_run or 0) >= WHOLE_SUITE * (broken.tests_run or 0)
        return names_none and ran_all and not green.tests_failed
    failed_steps = {step.name for step in broken.steps if step.conclusion in ("failure", "cancelled")}
    return green.ran and failed_steps <= {step.name for step in green.steps if step.conclusion == "success"}
