"""The columns of the nightlies' tables."""

from dashboards.kit import marks, words
from dashboards.kit.reports import Column
from dashboards.kit.scope import link
from dashboards.nightly.report import Night

STRIP_NIGHTS = 21


def strip(nights: list[Night]) -> str:
    return marks.strip(
        marks.cell(
            n.verdict, f"{words.moment(n.due)}: {n.verdict}. {n.reason}", link("run", n.run_id) if n.run_id else ""
        )
        for n in nights
    )


COLUMNS = (
    Column("workflow", "Workflow", link=lambda row: link("schedule", row.workflow_id), note=lambda row: row.repository),
    Column(
        "verdict",
        "Now",
        html=lambda row: marks.badge(row.verdict),
        term="verdict",
    ),
    Column(
        "nights",
        "Latest nights",
        html=lambda row: strip(row.nights[-STRIP_NIGHTS:]),
        note=lambda row: words.shortened(row.note or row.reason, 110),
        sortable=False,
    ),
    Column("streak", "Streak", numeric=True, note=lambda row: f"longest {row.longest_streak}", term="streak"),
    Column("last_pass", "Last real pass", words.day, numeric=True),
    Column("days_since_tests", "Days since tests", numeric=True),
    Column("pass_rate", "Pass rate", words.percent, numeric=True),
    Column("time_to_recover_s", "Time to recover", words.duration, numeric=True),
)
