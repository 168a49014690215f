"""A job's one cause, from all that was read for it. A report, or a case's own log, may know more than the job's log."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

from ingest.models import RED, Correction, Failure, Job, Signature
from ingest.parsers.text import storable
from ingest.parsers.types import FAILING, Category, Complaint, Error, Reading, Session, TestResult
from ingest.results.redaction import redact_error
from ingest.results.shared_rows import MAX_TEST_NAME, add_missing, signature_of

MAX_TEXT = 1000
MAX_DETAIL = 4000
MAX_EVIDENCE = 20
MAX_COMPLAINT = 300
_CASE_LOG_ENDINGS = ("", ".log", "_FAIL", "_FAIL.log")


def cause_of(job: Job, log: Reading, sessions: Sequence[Session], files: Mapping[str, Reading]) -> Error | None:
    """`files` are the readings of the job's files, by their names."""
    cause = log.cause
    if not cause or job.conclusion not in RED:
        return None

    failed = _failed_tests(sessions)
    own_logs = _causes_by_case(files)
    for test in failed:
        _explain_by_own_log(test, own_logs)

    if cause.corrected_by or cause.by_rule:
        return cause
    for test in failed:
        if test.error and test.error.by_rule and not test.interrupted and cause.category != Category.CANCELLED:
            return _as_cause(test.error, test.id, cause)

    is_vague = cause.category == Category.UNKNOWN or (cause.category == Category.TEST and not cause.test_id)
    culprit = next((test for test in failed if test.id == cause.test_id), None)
    if not culprit and is_vague and failed:
        culprit = failed[0]
    if not (culprit and culprit.error) or (cause.bare_verdict and culprit.error.bare_verdict):
        return cause

    says_more = cause.bare_verdict or (cause.generic and not culprit.error.generic)
    if is_vague or says_more:
        return _as_cause(culprit.error, culprit.id, cause)
    return cause


def _as_cause(error: Error, test_id: str, logged: Error) -> Error:
    """A report knows no lines, so it keeps those that the log gave."""
    placed = error if error.line else logged
    cause = replace(error, test_id=test_id, step=logged.step, line=placed.line, evidence=placed.evidence)
    cause.complaints = logged.complaints if logged.test_id else ()
    redact_error(cause)
    return cause


def _failed_tests(sessions: Sequence[Session]) -> list[TestResult]:
    failed: list[TestResult] = []
    for session in sessions:
        failed.extend(test for test in session.tests if test.outcome in FAILING and test.error)
    return failed


def _causes_by_case(files: Mapping[str, Reading]) -> dict[str, Error]:
    """The causes in logs, by the name of each case whose own log that could be."""
    causes: dict[str, Error] = {}
    for name, reading in files.items():
        if not (reading.cause and reading.cause.line):
            continue
        parts = name.split("/")
        for start, ending in product(range(len(parts)), _CASE_LOG_ENDINGS):
            causes.setdefault("/".join(parts[start:]).removesuffix(ending), reading.cause)
    return causes


def _explain_by_own_log(test: TestResult, causes: Mapping[str, Error]) -> None:
    inner = causes.get(test.id)
    if not (inner and test.error and test.error.bare_verdict):
        return
    category = Category.TEST if inner.category == Category.UNKNOWN else inner.category
    # Its lines are those of the case's log, and would point at nothing in the job's.
    evidence = [test.line] if test.line else []
    test.error = replace(inner, category=category, line=test.line, evidence=evidence, certain=True)


def save_cause(job: Job, cause: Error | None, correction: Correction | None) -> None:
    if not cause:
        Failure.objects.filter(job=job).delete()
        return

    signature = signature_of(cause)
    add_missing(Signature, [signature])
    failure = Failure(
        job=job,
        repository_id=job.repository_id,
        signature=signature,
        at=job.created_at,
        text=storable(cause.text, MAX_TEXT),
        detail=storable(cause.detail, MAX_DETAIL),
        line=cause.line,
        step=job.step_names.get(cause.step or 0, ""),
        test_name=storable(cause.test_id, MAX_TEST_NAME),
        evidence=cause.evidence[:MAX_EVIDENCE],
        complaints=[Complaint(line, storable(text, MAX_COMPLAINT)) for line, text in cause.complaints],
        certain=cause.certain,
        by_rule=cause.by_rule,
        correction=correction,
    )
    fields = [
        "signature",
        "text",
        "detail",
        "line",
        "step",
        "test_name",
        "evidence",
        "complaints",
        "certain",
        "by_rule",
        "correction",
    ]
    Failure.objects.bulk_create([failure], update_conflicts=True, unique_fields=["job"], update_fields=fields)
