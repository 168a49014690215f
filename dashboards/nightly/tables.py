"""The columns of the nightlies' tables."""

from datetime import datetime

from django.utils.html import format_html

from dashboards.kit import marks, words
from dashboards.kit.reports import ASCENDING, DESCENDING, Column, CsvField, ranked_as
from dashboards.kit.scope import link
from dashboards.nightly.report import Night, Nightly, NightlyJob
from dashboards.nightly.stored import JobState
from dashboards.roles.models import Role
from dashboards.verdicts.types import WORST_FIRST, Verdict

STRIP_NIGHTS = 21  # three weeks fit beside the board's other columns
MAX_NOTE = 110  # characters: about two lines under the strip


def night_cell(due: datetime, verdict: Verdict, reason: str, url: str) -> str:
    return marks.cell(verdict, f"{words.moment(due)}: {verdict}. {reason}", url)


def _run_link(night: Night) -> str:
    return link("run", night.run_id) if night.run_id else ""


def _counts_as(row: Nightly) -> Role:
    return Role.TESTS if row.role == Role.UNKNOWN else row.role


def _role(row: Nightly) -> str:
    return format_html('<span title="{}">{}</span>', row.role_reason, _counts_as(row))


def _job_link(job: NightlyJob) -> str:
    return link("job", job.job_id) if job.job_id else ""


def _night_strip(row: Nightly) -> str:
    cells = []
    for night in row.nights[-STRIP_NIGHTS:]:
        cells.append(night_cell(night.due, night.verdict, night.reason, _run_link(night)))
    return marks.strip(cells)


COLUMNS = (
    Column(
        "workflow",
        "Workflow",
        link=lambda row: link("schedule", row.workflow_id),
        note=lambda row: row.repository,
        csv=("repository", "workflow_id"),
    ),
    Column(
        "role",
        "Role",
        html=_role,
        term="role",
        note=lambda row: "assumed" if row.role == Role.UNKNOWN else "",
        rank=lambda row: list(Role).index(_counts_as(row)),
        default_order=ASCENDING,
    ),
    Column(
        "verdict",
        "Now",
        html=lambda row: marks.badge(row.verdict),
        term="verdict",
        rank=ranked_as("verdict", WORST_FIRST),
        csv=("reason", CsvField("last_run_id", lambda row: row.nights[-1].run_id if row.nights else None)),
    ),
    Column(
        "nights",
        "Latest nights",
        html=_night_strip,
        note=lambda row: words.shortened(row.note or row.reason, MAX_NOTE),
        sortable=False,
    ),
    Column(
        "streak",
        "Streak",
        numeric=True,
        note=lambda row: f"longest {row.longest_streak}",
        term="streak",
        csv=("longest_streak",),
    ),
    Column("last_pass", "Last real pass", words.day, numeric=True),
    Column("days_since_tests", "Days since tests", numeric=True),
    Column("pass_rate", "Pass rate", words.percent, numeric=True),
    Column("time_to_recover_s", "Time to recover", words.duration, numeric=True),
)

JOB_COLUMNS = (
    Column("job", "Job", csv=("job_id", CsvField("job_url", _job_link))),
    Column("state", "State", rank=ranked_as("state", JobState), default_order=ASCENDING),
    Column("streak", "Streak", numeric=True),
    Column("pass_rate", "Pass rate", numeric=True),
    Column("last_pass", "Last pass", numeric=True),
)

NIGHT_COLUMNS = (
    Column("due", "Due", link=_run_link, default_order=DESCENDING, csv=("run_id",)),
    Column(
        "verdict",
        "Verdict",
        html=lambda night: marks.badge(night.verdict),
        term="verdict",
        rank=ranked_as("verdict", WORST_FIRST),
    ),
    Column("reason", "Reason"),
)
