"""When nearly every pull request is red, a maintainer is needed, even if no one error explains it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from dashboards.findings.diagnosis import Breakage, Cost, Diagnosis
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding, error_cause
from dashboards.findings.publish import publish
from dashboards.kit import words
from dashboards.kit.languages import Text, zh_listing, zh_moment
from dashboards.kit.scope import link
from dashboards.roles.lookup import Roles
from dashboards.roles.models import Role
from dashboards.triage.pushes import PullRequestRun, latest_runs, pushes_of, usual_workflows
from dashboards.triage.rules.all_red import Push, Stretch, red_stretch
from dashboards.verdicts.final_jobs import final_jobs
from ingest import names
from ingest.models import Failure, Job, LogState, Repository, Run, TestFailure, Workflow
from ingest.work import kinds
from ingest.work.keys import JobKey, RepositoryKey, RunKey
from ingest.work.queue import is_on_its_way
from ingest.work.types import Task

QUIET_AFTER = timedelta(days=7)
EXAMINED = 20  # the latest red pull requests, whose jobs are read
NAMED_JOBS = 5
MERGED_BEFORE = timedelta(days=1)  # the first red pull request, at most, for a merge to be what broke them

_ON_DEFAULT_TOO = Text("The default branch has had this error too.", "默认分支也出现过这个错误。")

RedJobs = dict[str, list[Job]]  # by pull request


def _key(repository_id: int) -> str:
    return f"{FindingKind.ALL_RED}:{repository_id}"


def open_findings(repository_id: int) -> QuerySet[Finding]:
    return Finding.objects.filter(key=_key(repository_id), is_open=True)


def watch_for_all_red(task: Task[RepositoryKey]) -> None:
    repository = task.repository()
    if not repository.listed_from:
        return  # without the earlier runs, nothing is known of what is usual

    runs = latest_runs(repository.pk)
    stretch = worst_stretch(runs, Roles([repository.pk]))

    found = []
    if stretch and timezone.now() - max(push.updated_at for push in stretch.red) <= QUIET_AFTER:
        jobs = _red_jobs(stretch.red[-EXAMINED:])
        if _is_arriving(stretch, jobs) and not open_findings(repository.pk).exists():
            return  # the logs may show one error, which is another finding's
        if not _is_told_elsewhere(repository, stretch, jobs):
            found.append(_finding(repository, stretch, jobs))

    def has_recovered(finding: Finding) -> bool:
        failing = {each.workflow_id for each in finding.diagnosis.breaks}
        passes = [run for run in runs if run.conclusion == "success" and run.workflow_id in failing]
        return not stretch and any(run.updated_at > finding.began_at for run in passes)

    publish(_key(repository.pk), found, has_recovered=has_recovered)


def worst_stretch(runs: Sequence[PullRequestRun], roles: Roles) -> Stretch | None:
    """Each workflow is also judged alone: one that seldom fails shows an outage long before the noisy whole does."""
    testing = {run.workflow_id for run in runs if roles.may_test(run.workflow_id)}
    usual = [workflow_id for workflow_id in usual_workflows(runs) if roles.of(workflow_id).role != Role.IGNORED]
    usual.sort(key=lambda workflow_id: workflow_id not in testing)

    groups = [testing, *({workflow_id} for workflow_id in usual)]
    stretches = (red_stretch(pushes_of(runs, group)) for group in groups)
    return next(filter(None, stretches), None)


def _red_jobs(pushes: Sequence[Push]) -> RedJobs:
    runs = Run.objects.filter(pk__in=[run.id for push in pushes for run in push.red_runs])
    by_run = final_jobs(list(runs))
    return {
        push.change: [job for run in push.red_runs for job in by_run.get(run.id, ()) if job.conclusion == "failure"]
        for push in pushes
    }


def _is_arriving(stretch: Stretch, jobs: RedJobs) -> bool:
    run_keys = [RunKey(run.id) for push in stretch.red[-EXAMINED:] for run in push.red_runs]
    unread = (LogState.OWED, LogState.STORED)
    job_keys = [JobKey(job.pk) for of_one in jobs.values() for job in of_one if job.log_state in unread]
    return is_on_its_way(kinds.FETCH_JOBS, run_keys) or any(
        is_on_its_way(kind, job_keys) for kind in (kinds.FETCH_LOG, kinds.AWAIT_PASSES, kinds.READ_JOB)
    )


def _is_told_elsewhere(repository: Repository, stretch: Stretch, jobs: RedJobs) -> bool:
    """Whether most fail with a widespread error or a broken test. They stay red for a while after that has ended."""
    findings = Finding.objects.filter(
        Q(is_open=True) | Q(has_recovered=True, changed_at__gte=stretch.began_at),
        repository=repository,
        kind__in=(FindingKind.WIDESPREAD, FindingKind.BROKEN, FindingKind.JOB),
        hold="",
    )
    failed_tests = defaultdict(set)
    failures = TestFailure.objects.filter(session__run__in={job.run_id for each in jobs.values() for job in each})
    for job_id, test_id in failures.values_list("session__job_id", "test_id"):
        failed_tests[job_id].add(test_id)

    def explains(finding: Finding, job: Job) -> bool:
        if not finding.is_open and job.created_at > finding.changed_at:
            return False
        if job.cause and job.cause.signature_id == finding.diagnosis.signature_id:
            return True
        return any(test.id in failed_tests[job.pk] for test in finding.diagnosis.tests)

    explained = [of_one for of_one in jobs.values() if any(explains(each, job) for each in findings for job in of_one)]
    return len(explained) > len(jobs) / 2


def _shared_error(jobs: RedJobs) -> Failure | None:
    """The latest example of a specific error that most of them have."""
    by_signature: dict[int, dict[str, Failure]] = defaultdict(dict)
    for change, of_one in jobs.items():
        for job in of_one:
            if job.cause and job.cause.certain and not job.cause.signature.generic:
                by_signature[job.cause.signature_id][change] = job.cause

    commonest = max((by_signature[pk] for pk in sorted(by_signature)), key=len, default={})
    return list(commonest.values())[-1] if len(commonest) > len(jobs) / 2 else None


def _is_on_default_too(error: Failure, since: datetime) -> bool:
    same = Failure.objects.filter(repository_id=error.repository_id, signature_id=error.signature_id, at__gte=since)
    return same.filter(job__run__on_default=True).exists()


def _breaks(pushes: Sequence[Push], jobs: RedJobs) -> list[Breakage]:
    """The jobs that are red on the most pull requests, or the workflow where a run has no red job."""
    counts: Counter[tuple[int, str]] = Counter()
    latest: dict[tuple[int, str], int] = {}
    for push in pushes:
        places = {(job.run.workflow_id, names.family(job.name)): job.pk for job in jobs[push.change]}
        without_jobs = {run.workflow_id for run in push.red_runs} - {workflow_id for workflow_id, _job in places}
        counts.update([*places, *((workflow_id, "") for workflow_id in without_jobs)])
        latest |= places

    commonest = sorted(counts, key=lambda place: (-counts[place], place))[:NAMED_JOBS]
    workflows = Workflow.objects.in_bulk({workflow_id for workflow_id, _job in commonest})
    breaks = []
    for workflow_id, job in commonest:
        count = counts[workflow_id, job]
        state = Text(
            f"red on {count} of the latest {len(pushes)} red pull requests",
            f"最近 {len(pushes)} 个失败的 PR 中有 {count} 个在此失败",
        )
        name = workflows[workflow_id].name
        job_id = latest.get((workflow_id, job))
        breaks.append(Breakage(workflow=name, workflow_id=workflow_id, job=job, job_id=job_id, state=state))
    return breaks


def _finding(repository: Repository, stretch: Stretch, jobs: RedJobs) -> Finding:
    breaks = _breaks(stretch.red[-EXAMINED:], jobs)
    error = _shared_error(jobs)
    diagnosis = Diagnosis(
        title=_title(stretch),
        reason=_reason(breaks[0], jobs, has_shared_error=bool(error)),
        remarks=_remarks(stretch),
        next_step=Text(
            "Look for what they share: a merge, a package's release, a secret or the runners.",
            "请排查它们的共同点：最近的合并、依赖包的新版本、密钥或 runner。",
        ),
        job_id=breaks[0].job_id,
        breaks=breaks,
        cost=Cost(runs=sum(len(push.red_runs) for push in stretch.red), pull_requests=len(stretch.red)),
    )
    if error:
        diagnosis.error = error.text.partition("\n")[0]
        diagnosis.category = error.signature.category
        diagnosis.signature_id = error.signature_id
        diagnosis.job_id = error.pk
        if _is_on_default_too(error, since=stretch.began_at - MERGED_BEFORE):
            diagnosis.remarks.insert(0, _ON_DEFAULT_TOO)

    # A long stretch loses its first runs from the window.
    known_since = open_findings(repository.pk).values_list("began_at", flat=True)
    return Finding(
        key=_key(repository.pk),
        cause=error_cause(error.signature_id) if error else "",
        kind=FindingKind.ALL_RED,
        repository=repository,
        workflow=breaks[0].workflow,
        subject=repository.full_name,
        diagnosis=diagnosis,
        path=link("run", stretch.red[-1].red_runs[0].id),
        weight=len(stretch.red),
        began_at=min([stretch.began_at, *known_since]),
        evidence_at=max(push.updated_at for push in stretch.red),
    )


def _title(stretch: Stretch) -> Text:
    red = len(stretch.red)
    total = red + stretch.passed
    if stretch.passed:
        return Text(f"{red} of the last {total} pull requests are red", f"最近 {total} 个 PR 中有 {red} 个失败")
    return Text(f"The last {red} pull requests are all red", f"最近 {red} 个 PR 全部失败")


def _reason(commonest: Breakage, jobs: RedJobs, has_shared_error: bool) -> Text:
    place = " / ".join(filter(None, (commonest.workflow, commonest.job)))
    if has_shared_error:
        errors = Text("Most have this one error.", "多数是这同一个错误。")
    elif any(job.cause and job.cause.certain and job.cause.line for of_one in jobs.values() for job in of_one):
        errors = Text("No one specific error explains them.", "没有哪个具体错误能解释全部失败。")
    else:
        errors = Text("Their errors are not known.", "具体错误未知。")
    return Text(f"They fail most often in {place}. {errors.en}", f"失败最多的是 {place}。{errors.zh}")


def _remarks(stretch: Stretch) -> list[Text]:
    since = Text(f"Since {words.moment(stretch.began_at)}", f"自 {zh_moment(stretch.began_at)} 起")
    numbers = [f"#{push.number}" for push in stretch.red if push.number]
    remarks = [Text(f"{since.en}.", f"{since.zh}。")]
    if numbers:
        remarks = [Text(f"{since.en}: {words.listing(numbers, 8)}.", f"{since.zh}：{zh_listing(numbers, 8)}。")]
    if stretch.usual_rate is not None:
        usual = words.percent(stretch.usual_rate)
        remarks.append(
            Text(f"Before that, {usual} of pushes failed these checks.", f"此前这些检查的失败率为 {usual}。")
        )
    return remarks
