"""The columns of the nightlies' tables."""

from datetime import datetime

from django.utils.html import format_html

from dashboards.kit import marks, words
from dashboards.kit.reports import Column
from dashboards.kit.scope import link
from dashboards.nightly.report import Night, Nightly
from dashboards.verdicts.types import Verdict

STRIP_NIGHTS = 21  # three weeks fit beside the board's other columns
MAX_NOTE = 110  # characters: about two lines under the strip


def night_cell(due: datetime, verdict: Verdict, reason: str, url: str) -> str:
    return marks.cell(verdict, f"{words.moment(due)}: {verdict}. {reason}", url)


def _run_link(night: Night) -> str:
    return link("run", night.run_id) if night.run_id else ""


def _role(row: Nightly) -> str:
    return format_html('<span title="{}">{}</span>', row.role_reason, row.role)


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
    ),
    Column("role", "Role", html=_role, term="role"),
    Column("verdict", "Now", html=lambda row: marks.badge(row.verdict), term="verdict"),
    Column(
        "nights",
        "Latest nights",
        html=_night_strip,
        note=lambda row: words.shortened(row.note or row.reason, MAX_NOTE),
        sortable=False,
    ),
    Column("streak", "Streak", numeric=True, note=lambda row: f"longest {row.longest_streak}", term="streak"),
    Column("last_pass", "Last real pass", words.day, numeric=True),
    Column("days_since_tests", "Days since tests", numeric=True),
    Column("pass_rate", "Pass rate", words.percent, numeric=True),
    Column("time_to_recover_s", "Time to recover", words.duration, numeric=True),
)

JOB_COLUMNS = (
    Column("job", "Job"),
    Column("state", "State"),
    Column("streak", "Streak", numeric=True),
    Column("pass_rate", "Pass rate", numeric=True),
    Column("last_pass", "Last pass", numeric=True),
)

NIGHT_COLUMNS = (
    Column("due", "Due", link=_run_link),
    Column("verdict", "Verdict", html=lambda night: marks.badge(night.verdict), term="verdict"),
    Column("reason", "Reason"),
)
