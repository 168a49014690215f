"""The columns of a run's jobs, a job's tests, and the list of jobs."""

from dashboards.kit import marks, words
from dashboards.kit.reports import ASCENDING, DESCENDING, Column, CsvField, ranked_as
from dashboards.kit.scope import link
from ingest.models import Job, Repository, Run

CAUSE_LENGTH = 140  # about two lines under a job's name
ERROR_LENGTH = 200

_RESULTS = (
    "failure",
    "timed_out",
    "cancelled",
    "queued",
    "in_progress",
    "success",
    "neutral",
    "skipped",
)  # worst first
_OUTCOMES = ("failed", "error", "interrupted", "quarantined", "retried", "passed")


def fields_of(run: Run, repository: Repository) -> dict[str, object]:
    """For the CSV of a table on its page, or on that of one of its jobs."""
    return {"repository": repository.full_name, "workflow": run.workflow.name, "run_id": run.pk}


def _result_rank(job: Job) -> tuple[int, str]:
    """One that GitHub has newly made up may be trouble too."""
    result = job.conclusion or job.status
    return _RESULTS.index(result if result in _RESULTS else "cancelled"), result


def _cause(job: Job) -> str:
    return words.shortened(job.cause.text, CAUSE_LENGTH) if job.cause else ""


def _copied(job: Job) -> str:
    return "copied from an earlier attempt" if job.is_copy else ""


def _failed_tests(job: Job) -> str:
    return f"{job.tests_failed:,} failed" if job.tests_failed else ""


RUN_JOB_COLUMNS = (
    Column(
        "name",
        "Job",
        link=lambda job: link("job", job.pk),
        note=_cause,
        csv=(
            CsvField("job_id", lambda job: job.pk),
            CsvField("error", lambda job: job.cause.text if job.cause else ""),
        ),
    ),
    Column(
        "conclusion",
        "Result",
        html=lambda job: marks.badge(job.conclusion or job.status),
        note=_copied,
        rank=_result_rank,
        default_order=ASCENDING,
        csv=("status", "is_copy"),
    ),
    Column("wait_s", "Wait", words.duration, numeric=True, term="wait"),
    Column("duration_s", "Ran", words.duration, numeric=True),
    Column("tests_run", "Tests", numeric=True, note=_failed_tests, csv=("tests_failed",)),
    Column("runner", "Machine", csv=("pool",)),
)

TEST_COLUMNS = (
    Column(
        "name",
        "Test",
        html=lambda test: marks.code(test.name),
        link=lambda test: link("test", test.id),
        note=lambda test: words.shortened(test.error, ERROR_LENGTH),
        csv=(CsvField("test_id", lambda test: test.id), "error"),
    ),
    Column(
        "outcome",
        "Outcome",
        html=lambda test: marks.badge(test.outcome),
        link=lambda test: test.log_url,
        rank=ranked_as("outcome", _OUTCOMES),
        default_order=ASCENDING,
        csv=("log_url",),
    ),
    Column("seconds", "Took", words.duration, numeric=True),
)

LOOSE_REPORT_COLUMNS = (
    Column("name", "Report", note=lambda report: report.source, csv=("source",)),
    Column("counts", "Tests", sortable=False),
    Column("failed", "Failed", numeric=True, default_order=DESCENDING, csv_last=True),
)
LOOSE_FAILURE_COLUMNS = TEST_COLUMNS[:2]

JOB_LIST_COLUMNS = (
    Column(
        "name",
        "Job",
        link=lambda job: link("job", job.id),
        note=lambda job: job.workflow,
        csv=("repository", "workflow", "run_id", CsvField("job_id", lambda job: job.id), "error"),
    ),
    Column("conclusion", "Result", html=lambda job: marks.badge(job.conclusion or job.status), csv=("status",)),
    Column("created_at", "Created", numeric=True, default_order=DESCENDING),
    Column("wait_s", "Wait", words.duration, numeric=True, term="wait"),
    Column("duration_s", "Ran", words.duration, numeric=True),
    Column("runner", "Machine", note=lambda job: job.pool, csv=("pool",)),
)
