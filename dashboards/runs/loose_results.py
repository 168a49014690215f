"""The test results of a run that could not be given to one of its jobs."""

from dataclasses import dataclass

from dashboards.runs.job_tests import TestRow, outcome_of, summaries_of
from ingest.models import Run, Session, TestFailure

MAX_REPORTS = 100
MAX_FAILURES = 200


@dataclass
class ReportRow:
    name: str
    source: str  # its artifact, or how else it came
    counts: str
    failed: int


@dataclass
class LooseResults:
    total: int  # of reports
    reports: list[ReportRow]
    failures: list[TestRow]


def loose_results(run: Run, is_whole: bool = False) -> LooseResults | None:
    """Only the first of them, unless `is_whole`."""
    loose = Session.objects.filter(run=run, job=None)
    with_files = loose.select_related("file__artifact").defer("durations")
    sessions = list(
        with_files.order_by("-failed", "file__name", "file_id", "position")[: None if is_whole else MAX_REPORTS]
    )
    if not sessions:
        return None

    reports = []
    for summary in summaries_of(sessions):
        if file := summary.session.file:
            counts = ", ".join(f"{number:,} {outcome}" for outcome, number in summary.counts)
            source = file.artifact.name if file.artifact else f"by {file.origin}"
            reports.append(ReportRow(file.name, source, counts or "no tests", summary.session.failed))
    return LooseResults(loose.count(), reports, _failures(sessions, None if is_whole else MAX_FAILURES))


def _failures(sessions: list[Session], most: int | None) -> list[TestRow]:
    failures = TestFailure.objects.filter(session__in=sessions).select_related("test")
    return [
        TestRow(failure.test_id, failure.test.name, outcome_of(failure), failure.text)
        for failure in failures.order_by("session__file_id", "session__position", "position")[:most]
    ]
