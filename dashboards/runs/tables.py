"""The columns of a run's jobs, a job's tests, and the list of jobs."""

from dashboards.kit import marks, words
from dashboards.kit.reports import Column
from dashboards.kit.scope import link
from ingest.models import Job

CAUSE_LENGTH = 140  # about two lines under a job's name


def _cause(job: Job) -> str:
    return words.shortened(job.cause.text, CAUSE_LENGTH) if job.cause else ""


def _copied(job: Job) -> str:
    return "copied from an earlier attempt" if job.is_copy else ""


def _failed_tests(job: Job) -> str:
    return f"{job.tests_failed:,} failed" if job.tests_failed else ""


RUN_JOB_COLUMNS = (
    Column("name", "Job", link=lambda job: link("job", job.pk), note=_cause),
    Column("conclusion", "Result", html=lambda job: marks.badge(job.conclusion or job.status), note=_copied),
    Column("wait_s", "Wait", words.duration, numeric=True, term="wait"),
    Column("duration_s", "Ran", words.duration, numeric=True),
    Column("tests_run", "Tests", numeric=True, note=_failed_tests),
    Column("runner", "Machine"),
)

TEST_COLUMNS = (
    Column(
        "name",
        "Test",
        html=lambda test: marks.code(test.name),
        link=lambda test: link("test", test.id),
        note=lambda test: test.error,
    ),
    Column("outcome", "Outcome", html=lambda test: marks.badge(test.outcome), link=lambda test: test.log_url),
    Column("seconds", "Took", words.duration, numeric=True),
)

LOOSE_REPORT_COLUMNS = (
    Column("name", "Report", note=lambda report: report.source),
    Column("counts", "Tests", sortable=False),
)
LOOSE_FAILURE_COLUMNS = TEST_COLUMNS[:2]

JOB_LIST_COLUMNS = (
    Column("name", "Job", link=lambda job: link("job", job.id), note=lambda job: job.workflow),
    Column("conclusion", "Result", html=lambda job: marks.badge(job.conclusion or job.status)),
    Column("created_at", "Created", numeric=True),
    Column("wait_s", "Wait", words.duration, numeric=True, term="wait"),
    Column("duration_s", "Ran", words.duration, numeric=True),
    Column("runner", "Machine", note=lambda job: job.pool),
)
