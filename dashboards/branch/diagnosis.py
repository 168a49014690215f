"""What there is to tell of jobs that are broken on the default branch."""

from collections.abc import Sequence

from django.db.models import Sum

from dashboards.branch.blame import SHORT_SHA, blame
from dashboards.branch.terms import Break
from dashboards.findings.diagnosis import Breakage, Cost, Diagnosis
from dashboards.kit import words
from dashboards.kit.languages import Text, verbatim
from dashboards.suspects.inquiries import Inquiries, Suspected
from dashboards.suspects.models import Subject
from dashboards.verdicts.differences.runs import compare_jobs
from dashboards.verdicts.runs import has_specific_error, short_error
from ingest.github.lookups import commit_range
from ingest.models import Job, Repository, Workflow
from ingest.models.base import batches
from ingest.parsers.types import Category
from ingest.work.keys import Asker

MAX_SUBJECT = 100
ASKER = Asker()


def subject_of(workflow: Workflow, breaks: Sequence[Break]) -> Text:
    if len(breaks) > 1:
        return Text(f"{workflow.name} ({len(breaks):,} jobs)", f"{workflow.name}（{len(breaks):,} 个作业）")
    place = " / ".join(filter(None, (workflow.name, breaks[0].cell.job)))
    return verbatim(words.shortened(place, MAX_SUBJECT))


def diagnose(
    repository: Repository, workflow: Workflow, breaks: Sequence[Break], job: Job | None, inquiries: Inquiries
) -> Diagnosis:
    """The first of `breaks` began first, and `job` is its latest failure."""
    leader = breaks[0]
    subject = subject_of(workflow, breaks)
    branch = repository.default_branch
    sha = leader.first.sha[:SHORT_SHA]
    green = leader.last_green
    commits = commit_range(repository.pk, green.sha, leader.first.sha, asker=None) if green else None
    suspected = suspects_of(leader, inquiries)

    diagnosis = Diagnosis(
        title=Text(
            f"{subject.en} fails on {branch} since {sha if green else f'at least {sha}'}",
            f"{subject.zh} {'' if green else '至少'}自 {sha} 起在 {branch} 上失败",
        ),
        subject=subject,
        reason=blame(leader, commits, ranked=suspected.changes if suspected else None).sentence,
        next_step=_next_step(leader),
        job_id=job.pk if job else None,
        breaks=[_breakage(workflow, each) for each in breaks],
        cost=_cost(breaks),
    )
    if suspected:
        suspected.explain(diagnosis)
    if job and job.cause and has_specific_error(job):
        diagnosis.error = short_error(job)
        diagnosis.category = job.cause.signature.category
        diagnosis.signature_id = job.cause.signature_id
    elif not job:
        diagnosis.error = leader.cell.note
    return diagnosis


def _next_step(found: Break) -> Text:
    if not found.is_certain:
        return Text("Check the machine or the service that the error names.", "检查错误中提到的机器或服务。")
    if found.is_outside or found.failed_again_on:
        return Text(
            "Check the service, credential, machine or dependency that the error names.",
            "检查错误中提到的服务、凭据、机器或依赖。",
        )
    if found.last_green and found.last_green.sha != found.first.sha and not found.error_since:
        return Text("Look at what changed, and mend or revert it.", "查看变更内容，修复或回滚。")
    return Text("Open its latest failure.", "查看它最近一次失败。")


def suspects_of(found: Break, inquiries: Inquiries) -> Suspected | None:
    if found.failed_again_on or found.error_since:  # the commits since its last pass did not bring this error
        return None
    if not (found.is_certain and found.last_green and found.last_green.job_id and found.first.job_id):
        return None
    jobs = Job.objects.select_related("run__workflow", "failure__signature")
    before = jobs.filter(pk=found.last_green.job_id).first()
    after = jobs.filter(pk=found.first.job_id).first()
    if not (before and after):
        return None
    # A requirement's new version breaks an install, but no commit takes the network down.
    if found.is_outside and not (after.cause and after.cause.signature.category == Category.DEPENDENCY):
        return None
    return inquiries.about(compare_jobs(before, after, ASKER), Subject(job_id=after.pk), ASKER)


def _breakage(workflow: Workflow, found: Break) -> Breakage:
    runs = found.failed_runs
    return Breakage(
        workflow=workflow.name,
        workflow_id=workflow.pk,
        job=found.cell.shown_name,
        job_id=found.recent[0].job_id,
        state=Text(f"red in {words.count(runs, 'run')} on the default branch", f"在默认分支上失败 {runs:,} 次"),
    )


def _cost(breaks: Sequence[Break]) -> Cost:
    runs = max(each.failed_runs for each in breaks)
    if any(len(each.recent) < each.failed_runs for each in breaks):
        return Cost(runs=runs)  # not all its failures are at hand

    job_ids = [spot.job_id for each in breaks for spot in each.recent if spot.job_id]
    sums = [Job.objects.filter(pk__in=batch).aggregate(s=Sum("duration_s"))["s"] for batch in batches(job_ids)]
    return Cost(runs=runs, runner_s=float(sum(filter(None, sums))) or None)
