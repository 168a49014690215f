"""The machines that need a person."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from dashboards.findings.diagnosis import Breakage, Cost, Diagnosis
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding
from dashboards.findings.publish import publish
from dashboards.kit import words
from dashboards.kit.languages import Text, zh_day
from dashboards.kit.scope import link, start_of
from dashboards.queue.nodes import ran_on
from dashboards.queue.suspects import Suspicion, Symptom
from ingest import names
from ingest.models import Failure
from ingest.parsers.types import MACHINE_FAULTS, Category

GROUP = "runners"
RECENT_FAILURES = 50  # of a suspect machine, from which its diagnosis is made

_SYMPTOM_WORDS = {
    Symptom.FAULTS: Text("machine faults", "次机器故障"),
    Symptom.FAILURES: Text("failures", "次失败"),
    Symptom.LONE: Text("jobs with a test failure seen on no other machine", "个作业出现了其他机器上从未有过的测试失败"),
}


def runner_key(name: str) -> str:
    return f"runner:{name}"


def evidence_of(suspicion: Suspicion) -> Text:
    symptom = _SYMPTOM_WORDS[suspicion.symptom]
    first, last = suspicion.first_day, suspicion.last_day
    return Text(
        f"{suspicion.observed:,} {symptom.en} against {suspicion.expected:.1f} at its peers' rate on the same jobs, "
        f"mostly from {words.day(first)} to {words.day(last)}.",
        f"该机器有 {suspicion.observed:,} {symptom.zh}，而按其他机器运行相同作业的比例推算，"
        f"预期值只有 {suspicion.expected:.1f}；主要集中在 {zh_day(first)}至 {zh_day(last)}。",
    )


def publish_for_runners(suspicions: Iterable[Suspicion], still_judged: Collection[str]) -> None:
    """A machine that has left, or that is no longer judged by itself, is neither suspect nor said to have recovered."""
    repository_ids = dict(Finding.objects.filter(group=GROUP, is_open=True).values_list("subject", "repository_id"))
    standing = [each for each in suspicions if each.runner in still_judged and not each.cleared]
    found = [_finding(each, repository_ids.get(each.runner)) for each in standing]
    publish(GROUP, [finding for finding in found if finding], has_recovered=lambda over: over.subject in still_judged)


def _finding(suspicion: Suspicion, repository_id: int | None) -> Finding | None:
    """It stays with one repository, and tells only of that one's jobs, since the others may be private."""
    name = suspicion.runner
    began_at = start_of(suspicion.first_day)
    failures = Failure.objects.filter(ran_on(name, "job__"), at__gte=began_at).order_by("-at", "-job_id")
    failures = failures.exclude(signature__category=Category.CANCELLED).select_related(
        "signature", "job__run__workflow"
    )
    newest = failures.first()
    if not newest:
        return None

    repository_id = repository_id or newest.repository_id
    recent = list(failures.filter(repository_id=repository_id)[:RECENT_FAILURES])
    own = _seen_nowhere_else(recent, name, began_at)
    example = _commonest(_telling(own, suspicion)) or _commonest(_telling(recent, suspicion))
    return Finding(
        key=runner_key(name),
        kind=FindingKind.RUNNER,
        repository_id=repository_id,
        subject=name,
        diagnosis=_diagnosis(suspicion, example, own),
        path=link("runner", name=name),
        weight=len(recent),
        began_at=began_at,
        evidence_at=newest.job.completed_at or newest.at,
    )


def _seen_nowhere_else(failures: Sequence[Failure], runner: str, since: datetime) -> list[Failure]:
    """Only these can be laid at the machine's door. An error that others had too might have come anyway."""
    if not failures:
        return []

    alike = Failure.objects.filter(
        repository_id=failures[0].repository_id,
        signature_id__in={failure.signature_id for failure in failures},
        at__gte=since,
    )
    shared = set(alike.exclude(ran_on(runner, "job__")).values_list("signature_id", flat=True).distinct())
    return [failure for failure in failures if failure.signature_id not in shared]


def _telling(failures: Sequence[Failure], suspicion: Suspicion) -> list[Failure]:
    """An error that only one run had may be its author's, unless it is plainly a machine's."""
    faults = [failure for failure in failures if failure.signature.category in MACHINE_FAULTS]
    if suspicion.symptom == Symptom.FAULTS:
        return faults

    run_ids = defaultdict(set)
    for failure in failures:
        run_ids[failure.signature_id].add(failure.job.run_id)
    return [failure for failure in failures if failure in faults or len(run_ids[failure.signature_id]) > 1]


def _commonest(failures: Sequence[Failure]) -> Failure | None:
    """The first example of the commonest error that says anything."""
    explained = [failure for failure in failures if failure.line or not failure.signature.generic]
    times = Counter(failure.signature_id for failure in explained)
    signature_id = max(times, key=times.__getitem__, default=None)
    return next((failure for failure in explained if failure.signature_id == signature_id), None)


def _diagnosis(suspicion: Suspicion, example: Failure | None, own: Sequence[Failure]) -> Diagnosis:
    diagnosis = Diagnosis(
        title=Text(f"{suspicion.runner} fails more than its peers", f"{suspicion.runner} 的失败率明显高于同类机器"),
        reason=evidence_of(suspicion),
        next_step=Text("Take it out of the pool and check its GPUs and disk.", "将它移出资源池，并检查加速卡和磁盘。"),
        breaks=_broken_jobs(own),
        cost=_cost(own),
    )
    if example:
        diagnosis.error = example.text
        diagnosis.category = example.signature.category
        diagnosis.job_id = example.job_id
        diagnosis.signature_id = example.signature_id
    return diagnosis


def _broken_jobs(newest_first: Sequence[Failure]) -> list[Breakage]:
    by_job = defaultdict(list)
    for failure in newest_first:
        job = failure.job
        by_job[job.run.workflow.name, job.run.workflow_id, names.identity(job.name)].append(job)

    return [
        Breakage(
            workflow=workflow,
            workflow_id=workflow_id,
            job=jobs[0].name,
            job_id=jobs[0].pk,
            state=Text(f"{words.count(len(jobs), 'failure')} on this machine", f"在该机器上失败 {len(jobs):,} 次"),
        )
        for (workflow, workflow_id, _identity), jobs in sorted(by_job.items())
    ]


def _cost(failures: Sequence[Failure]) -> Cost:
    jobs = [failure.job for failure in failures]
    if not jobs:
        return Cost()
    return Cost(
        runs=len({job.run_id for job in jobs}),
        runner_s=float(sum(job.duration_s or 0 for job in jobs)),
        pull_requests=len({job.run.pull_request for job in jobs} - {None}),
    )
