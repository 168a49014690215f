"""The error behind a fault, which is its job's cause or that of another test in the job."""

from dashboards.findings.diagnosis import Diagnosis
from dashboards.kit import words
from dashboards.nightly.legs import Fault
from dashboards.verdicts.runs import MAX_ERROR, short_error, short_test_name
from ingest.models import Job, TestFailure


def name_error(diagnosis: Diagnosis, fault: Fault, job: Job) -> None:
    diagnosis.job_id = job.pk
    diagnosis.signature_id = fault.way.signature_id
    if fault.failure_id and (failure := _failure(fault.failure_id)):
        diagnosis.error = _short(failure)
        diagnosis.category = failure.signature.category
    elif job.cause:
        diagnosis.error = short_error(job)
        diagnosis.category = job.cause.signature.category


def error_of_test(failure_id: int | None) -> str:
    failure = _failure(failure_id) if failure_id else None
    return _short(failure) if failure else ""


def _failure(failure_id: int) -> TestFailure | None:
    """None if its log has just been read again."""
    return TestFailure.objects.select_related("signature", "test").filter(pk=failure_id).first()


def _short(failure: TestFailure) -> str:
    return words.shortened(f"{short_test_name(failure.test.name)}: {failure.text}", MAX_ERROR)
