"""What there is to tell of one error on unrelated pull requests."""

from collections import defaultdict
from collections.abc import Sequence

from dashboards.findings.diagnosis import MAX_TESTS, Breakage, Cost, Diagnosis, FailingTest
from dashboards.kit import words
from dashboards.kit.languages import Text, zh_listing, zh_moment
from dashboards.triage.rules.widespread import Outbreak
from dashboards.triage.terms import Fault, TestCheck
from ingest import names
from ingest.models import Job, Test
from ingest.models.base import batches

NAMED_PULL_REQUESTS = 8


def diagnose(fault: Fault, outbreak: Outbreak) -> Diagnosis:
    pull_requests = len(outbreak.pull_requests)
    jobs = _jobs(outbreak)
    tests = _tests(outbreak)
    return Diagnosis(
        title=Text(
            f"{pull_requests} pull requests fail with one error in {fault.job}",
            f"{pull_requests} 个 PR 在 {fault.job} 中因同一错误失败",
        ),
        error=fault.symptom.text.partition("\n")[0],
        category=fault.category,
        reason=_reason(outbreak),
        remarks=[_victims(outbreak)],
        next_step=Text(
            "Look for what changed just before: a merge, a package's release or a runner's image.",
            "排查此前刚发生的变更：代码合入、依赖包发版或机器镜像更新。",
        ),
        job_id=fault.trial.job_id,
        signature_id=fault.symptom.signature_id,
        tests=tests[:MAX_TESTS],
        test_count=len(tests),
        breaks=_broken_jobs(jobs),
        cost=Cost(
            runs=len({trial.run.id for trial in outbreak.failures}),
            runner_s=float(sum(job.duration_s or 0 for job in jobs)),
            pull_requests=pull_requests,
        ),
    )


def _reason(outbreak: Outbreak) -> Text:
    if on_default := next((trial for trial in outbreak.failures if trial.run.on_default), None):
        return Text(
            f"The default branch has it too, since {words.moment(on_default.at)}.",
            f"默认分支自 {zh_moment(on_default.at)} 起也出现该错误。",
        )
    return Text(
        "Unrelated changes fail alike, so the cause is likely in none of them.",
        "互不相关的改动以同样的方式失败，原因很可能不在这些改动本身。",
    )


def _victims(outbreak: Outbreak) -> Text:
    numbers = [f"#{number}" for number in outbreak.pull_requests]
    since = outbreak.failures[0].at
    return Text(
        f"Since {words.moment(since)}: {words.listing(numbers, NAMED_PULL_REQUESTS)}.",
        f"自 {zh_moment(since)} 起受影响的 PR：{zh_listing(numbers, NAMED_PULL_REQUESTS)}。",
    )


def _jobs(outbreak: Outbreak) -> list[Job]:
    """Newest first."""
    jobs: list[Job] = []
    for batch in batches(list({trial.job_id for trial in outbreak.failures if trial.job_id})):
        jobs += Job.objects.filter(pk__in=batch).select_related("run__workflow").defer("steps", "notes")
    return sorted(jobs, key=lambda job: (job.created_at, job.pk), reverse=True)


def _tests(outbreak: Outbreak) -> list[FailingTest]:
    test_ids = {trial.check.test_id for trial in outbreak.failures if isinstance(trial.check, TestCheck)}
    tests = Test.objects.filter(pk__in=test_ids).order_by("name")
    return [FailingTest(id=test.pk, name=test.name) for test in tests]


def _broken_jobs(newest_first: Sequence[Job]) -> list[Breakage]:
    by_job = defaultdict(list)
    for job in newest_first:
        if job.run.pull_request:
            by_job[job.run.workflow.name, job.run.workflow_id, names.identity(job.name)].append(job)

    breaks = []
    for (workflow, workflow_id, _identity), jobs in sorted(by_job.items()):
        number = len({job.run.pull_request for job in jobs})
        state = Text(f"fails on {words.count(number, 'pull request')}", f"在 {number:,} 个 PR 上失败")
        latest = jobs[0]
        breaks.append(
            Breakage(workflow=workflow, workflow_id=workflow_id, job=latest.name, job_id=latest.pk, state=state)
        )
    return breaks
