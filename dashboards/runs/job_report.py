"""One job and its cause, for the API."""

from datetime import datetime

from pydantic import BaseModel, Field

from dashboards.kit.pages import find
from dashboards.kit.scope import Scope
from dashboards.runs.evidence import evidence_lines, numbers_of
from ingest.models import Comparison, Failure, Job


class EvidenceLine(BaseModel):
    line: int
    text: str | None = Field(description="Null if the log is no longer stored")


class JobCause(BaseModel):
    category: str
    text: str
    signature: str
    signature_id: int
    line: int | None
    step: str | None
    test: str | None
    evidence: list[EvidenceLine]
    certain: bool = Field(description="False if nothing stood out; the evidence is then the step's last lines")
    by_rule: bool = Field(description="A user's rule chose it")
    correction_id: int | None = Field(description="Of the correction that chose it")
    compared_with: list[int] = Field(description="The passing jobs whose logs it was read against, newest first")


class JobReport(BaseModel):
    id: int
    repository: str
    workflow: str
    run_id: int
    attempt: int
    name: str
    status: str
    conclusion: str | None
    created_at: datetime
    log_state: str
    tests_run: int | None
    tests_failed: int | None
    cause: JobCause | None


def job_report(scope: Scope, job_id: int) -> JobReport:
    job = find(scope, Job.objects.select_related("repository", "run__workflow", "failure__signature"), pk=job_id)
    return JobReport(
        id=job.pk,
        repository=job.repository.full_name,
        workflow=job.run.workflow.name,
        run_id=job.run_id,
        attempt=job.attempt,
        name=job.name,
        status=job.status,
        conclusion=job.conclusion or None,
        created_at=job.created_at,
        log_state=job.log_state,
        tests_run=job.tests_run,
        tests_failed=job.tests_failed,
        cause=_cause(job, job.cause) if job.cause else None,
    )


def quoted_evidence(job: Job, cause: Failure) -> list[EvidenceLine]:
    texts = {line.number: line.text for line in evidence_lines(job, cause)}
    return [EvidenceLine(line=number, text=texts.get(number)) for number in numbers_of(cause)]


def _cause(job: Job, cause: Failure) -> JobCause:
    comparison = Comparison.objects.filter(job=job).first()
    return JobCause(
        category=cause.signature.category,
        text=cause.text,
        signature=cause.signature.text,
        signature_id=cause.signature_id,
        line=cause.line,
        step=cause.step or None,
        test=cause.test_name or None,
        evidence=quoted_evidence(job, cause),
        certain=cause.certain,
        by_rule=cause.by_rule,
        correction_id=cause.correction_id,
        compared_with=comparison.passed_job_ids if comparison else [],
    )
