"""The test results of a run that could not be given to one of its jobs."""

from dataclasses import dataclass

from dashboards.kit import words
from dashboards.runs.job_tests import ERROR_LENGTH, TestRow, outcome_of, summaries_of
from ingest.models import Run, Session, TestFailure

MAX_REPORTS = 100
MAX_FAILURES = 200


@dataclass
class ReportRow:
    name: str
    source: str  # its artifact, or how else it came
    counts: str


@dataclass
class LooseResults:
    total: int  # of reports
    reports: list[ReportRow]
    failures: list[TestRow]


def loose_results(run: Run) -> LooseResults | None:
    loose = Session.objects.filter(run=run, job=None)
    with_files = loose.select_related("file__artifact").defer("durations")
    sessions = list(with_files.order_by("-failed", "file__name", "file_id", "position")[:MAX_REPORTS])
    if not sessions:
        return None

    reports = []
    for summary in summaries_of(sessions):
        if file := summary.session.file:
            counts = ", ".join(f"{number:,} {outcome}" for outcome, number in summary.counts)
            source = file.artifact.name if file.artifact else f"by {file.origin}"
            reports.append(ReportRow(file.name, source, counts or "no tests"))
    return LooseResults(loose.count(), reports, _failures(sessions))


def _failures(sessions: list[Session]) -> list[TestRow]:
    failures = TestFailure.objects.filter(session__in=sessions).select_related("test")
    return [
        TestRow(failure.test_id, failure.test.name, outcome_of(failure), words.shortened(failure.text, ERROR_LENGTH))
        for failure in failures.order_by("session__file_id", "session__position", "position")[:MAX_FAILURES]
    ]
