"""What to bisect, from a problem or from names. It reads only what is stored."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import QuerySet

from dashboards.benchmarks.models import ChangeKind, LevelChange
from dashboards.bisection.terms import Kind, Target
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Problem
from dashboards.kit import words
from dashboards.verdicts.runs import has_specific_error
from ingest.errors import UserError
from ingest.models import RED, Job, Measurement, Run, Series, SourceFile, TestFailure, Workflow
from ingest.models.base import content_id
from ingest.models.files import FileOrigin
from ingest.parsers.identity import match_key
from ingest.results.legs import Legs

BISECTED_KINDS = (FindingKind.NIGHTLY, FindingKind.JOB, FindingKind.BROKEN, FindingKind.BENCHMARK)
RECENT_RUNS = 30  # in which a job is looked for
MAX_ERROR = 300
MAX_ARTIFACTS = 20

NOT_TIED = (
    "comes from {}, so it cannot be tied to a run that ciwatch dispatches. "
    "Print it in the job's log, or put its file in an artifact."
)


@dataclass
class Subject:
    workflow: Workflow
    target: Target
    good_sha: str
    bad_sha: str
    problem: Problem | None = None

    @property
    def key(self) -> int:
        target = self.target
        return content_id(self.workflow.pk, target.job, target.test, target.series_id, self.good_sha, self.bad_sha)


def range_of(problem: Problem) -> tuple[str, str] | None:
    """Its last good commit, and its first bad one."""
    changes = problem.diagnosis.changes or {}
    if problem.kind in BISECTED_KINDS and changes.get("before_sha") and changes.get("after_sha"):
        return str(changes["before_sha"]), str(changes["after_sha"])
    return None


def of_problem(problem: Problem, good_sha: str = "", bad_sha: str = "") -> Subject:
    known = range_of(problem) or ("", "")
    good_sha = good_sha or known[0]
    bad_sha = bad_sha or known[1]
    if problem.kind not in BISECTED_KINDS:
        raise UserError("Only a broken job, a broken test or a benchmark's regression can be bisected.")
    if not (good_sha and bad_sha):
        raise UserError("No last good commit is known for this problem; give --good and --bad to `ciwatch bisect`.")

    if problem.kind == FindingKind.BENCHMARK:
        changes = LevelChange.objects.filter(repository_id=problem.repository_id, finding_key=problem.key)
        regressions = changes.filter(kind=ChangeKind.REGRESSION).select_related("series").order_by("series_id")
        worst = max(regressions, key=lambda each: (str(each.series) == problem.subject, each.is_open), default=None)
        if not worst:
            raise UserError("This problem is no step in a series, so a run could not be called good or bad.")
        subject = of_series(worst.series, good_sha, bad_sha, near_sha=worst.sha)
    else:
        job = _first_failure_of(problem)
        test = problem.diagnosis.tests[0].name if problem.diagnosis.tests else ""
        kind = Kind.TEST if problem.kind == FindingKind.BROKEN and test else Kind.JOB
        target = _failing(kind, job, test, problem.diagnosis.signature_id)
        subject = Subject(job.run.workflow, target, good_sha, bad_sha)
    subject.problem = problem
    return subject


def _jobs() -> QuerySet[Job]:
    return Job.objects.filter(is_copy=False).select_related("run__workflow__repository", "failure__signature")


def _first_failure_of(problem: Problem) -> Job:
    """The range ends at the first failure, so that is the way of failing to look for."""
    diagnosis = problem.diagnosis
    latest_ids = [job_id for job_id in (diagnosis.job_id, *(each.job_id for each in diagnosis.breaks)) if job_id]
    latest = _jobs().filter(repository_id=problem.repository_id).in_bulk(latest_ids[:RECENT_RUNS])
    first_run = Run.objects.filter(pk=int(str((diagnosis.changes or {}).get("after_run_id") or 0))).first()

    in_order = [latest[job_id] for job_id in latest_ids if job_id in latest]
    own = [job for job in in_order if not first_run or job.run.workflow_id == first_run.workflow_id]
    if not own:
        raise UserError("No job in which it failed is stored, so there is nothing to compare a run with.")

    leg = Legs().name(own[0].run.workflow_id, own[0].name)
    earlier = jobs_of_leg(own[0].run.workflow_id, leg, [first_run.pk]) if first_run else []
    test = diagnosis.tests[0].name if diagnosis.tests else ""
    with_test = [job for job in earlier if test and _failure_of(job, test, None)]
    red = [job for job in earlier if job.conclusion in RED]
    red.sort(key=lambda job: not job.cause or job.cause.signature_id != diagnosis.signature_id)
    return (with_test or red or own)[0]


def jobs_of_leg(workflow_id: int, leg: str, run_ids: Sequence[int]) -> list[Job]:
    """Newest first."""
    legs = Legs()
    names = Job.objects.filter(run_id__in=run_ids).values_list("name", flat=True).distinct()
    own = [name for name in names if legs.name(workflow_id, name) == leg]
    return sorted(_jobs().filter(run_id__in=run_ids, name__in=own), key=lambda job: (job.created_at, job.pk))[::-1]


def of_names(workflow: Workflow, job_name: str, test: str, good_sha: str, bad_sha: str) -> Subject:
    """The way of failing is that on the bad commit, or else the latest that is stored."""
    runs = Run.objects.filter(workflow=workflow).order_by("-created_at")
    run_ids = [*runs.filter(sha=bad_sha).values_list("id", flat=True)[:RECENT_RUNS]]
    run_ids += runs.filter(on_default=True).values_list("id", flat=True)[:RECENT_RUNS]

    if job_name:
        jobs = jobs_of_leg(workflow.pk, Legs().name(workflow.pk, job_name), run_ids)
    else:
        failures = TestFailure.objects.filter(session__run_id__in=run_ids)
        own = failures.filter(test__key=content_id(workflow.repository_id, match_key(test)))
        jobs = list(_jobs().filter(pk__in=own.values("session__job_id")).order_by("-created_at", "-id"))
    if not jobs:
        raise UserError(_not_found(workflow, job_name, test, run_ids))

    def worth(job: Job) -> tuple[bool, bool]:
        is_bad = bool(_failure_of(job, test, None)) if test else job.conclusion in ("failure", "timed_out")
        return is_bad, job.run.sha == bad_sha

    target = _failing(Kind.TEST if test else Kind.JOB, max(jobs, key=worth), test, None)
    return Subject(workflow, target, good_sha, bad_sha)


def _not_found(workflow: Workflow, job_name: str, test: str, run_ids: Sequence[int]) -> str:
    names = sorted(Job.objects.filter(run_id__in=run_ids).values_list("name", flat=True).distinct())
    jobs = f"Its jobs are {words.listing(names, most=8)}." if names else "Run `ciwatch sync` first."
    if job_name:
        return f"{workflow.name} has had no job {job_name!r} lately. {jobs}"
    return f"No failure of {test} in {workflow.name} is stored; check its id, or name its job with --job. {jobs}"


def _failure_of(job: Job, test: str, signature_id: int | None) -> TestFailure | None:
    """That test's, or without one the first with that error."""
    failures = TestFailure.objects.filter(session__job=job).select_related("test", "signature", "session__file")
    failures = failures.order_by("session__position", "position")
    if test:
        return failures.filter(test__key=content_id(job.repository_id, match_key(test))).first()
    return failures.filter(signature_id=signature_id).first() if signature_id else None


def _of_job(kind: Kind, job: Job) -> Target:
    artifacts = job.files.exclude(artifact=None).values_list("artifact__name", flat=True).distinct()
    return Target(
        kind=kind,
        job=Legs().name(job.run.workflow_id, job.name),
        shown_job=job.name,
        example_job_id=job.pk,
        event=job.run.event,
        artifacts=sorted(artifacts)[:MAX_ARTIFACTS],
    )


def _failing(kind: Kind, job: Job, test: str, signature_id: int | None) -> Target:
    target = _of_job(kind, job)
    target.test = test if kind == Kind.TEST else ""
    if job.conclusion in RED:
        target.step = next((step.name for step in job.steps if step.conclusion in RED), "")
        target.time_limit_s = job.time_limit_s
    cause = job.cause
    failure = _failure_of(job, test, None) if test else None
    if not failure and kind == Kind.JOB and cause:
        failure = _failure_of(job, cause.test_name, cause.signature_id)

    if failure and failure.session.file and failure.session.file.origin != FileOrigin.ARTIFACT and not failure.line:
        if kind == Kind.TEST:
            raise UserError(f"The result of {test} {NOT_TIED.format(_source(failure.session.file))}")
        failure = None
    if failure:
        target.test = failure.test.name
        target.signature_ids = sorted({failure.signature_id, signature_id or failure.signature_id})
        target.error = failure.text
        target.category = failure.signature.category
    elif cause and kind == Kind.JOB:
        target.category = cause.signature.category
        if has_specific_error(job):
            target.signature_ids = [cause.signature_id]
            target.error = cause.text
    target.error = words.shortened(target.error, MAX_ERROR)
    return target


def _source(file: SourceFile) -> str:
    return {FileOrigin.BUCKET.value: "a bucket", FileOrigin.LINK.value: "a linked file"}.get(file.origin, "an upload")


def of_series(series: Series, good_sha: str, bad_sha: str, near_sha: str = "") -> Subject:
    measurements = Measurement.objects.filter(series=series, on_default=True).order_by("-at", "-id")
    example = measurements.filter(sha__in=[bad_sha, near_sha]).first() or measurements.first()
    if not example:
        raise UserError(f"{series} has no value on the default branch, so a run could not be called good or bad.")

    job = _jobs().filter(pk=example.owner).first() if example.owner > 0 else None
    file = SourceFile.objects.select_related("run__workflow").filter(pk=-example.owner).first()
    if job:
        workflow = job.run.workflow
        target = _of_job(Kind.BENCHMARK, job)
    elif file and file.artifact and file.run:
        workflow = file.run.workflow
        target = Target(kind=Kind.BENCHMARK, event=file.run.event, artifacts=[file.artifact.name])
    elif file:
        raise UserError(f"The value of {series} {NOT_TIED.format(_source(file))}")
    else:
        raise UserError(f"The run that measured {series} is no longer stored, so its workflow is not known.")

    target.series_id = series.pk
    target.series = str(series)
    target.unit = series.unit
    return Subject(workflow, target, good_sha, bad_sha)
