from django.utils.html import format_html

from dashboards.kit import marks, words
from dashboards.kit.reports import DESCENDING, Column
from dashboards.triage.recent import PullRow

ERROR_LENGTH = 120


def _first_line(error: str) -> str:
    return words.shortened(error.partition("\n")[0], ERROR_LENGTH)


def _badges(pull: PullRow) -> str:
    verdict = marks.badge(pull.look, pull.verdict_text)
    if not pull.training:
        return verdict
    return format_html("{} {}", verdict, marks.badge(pull.training.look, f"Curves: {pull.training.text.lower()}"))


FAILURE_COLUMNS = (
    Column("label", "Whose"),
    Column("job", "Job"),
    Column("test", "Test"),
    Column("error", "Error", show=_first_line),
    Column("reason", "Why"),
)

PULL_COLUMNS = (
    Column(
        "number",
        "Pull request",
        html=lambda pull: format_html("#{} {}", pull.number, pull.title),
        link=lambda pull: pull.url,
        note=lambda pull: " · ".join(filter(None, [pull.repository, pull.author, "closed" * (pull.open is False)])),
        csv=("repository", "title", "author", "open"),
    ),
    Column(
        "verdict",
        "Verdict",
        html=_badges,
        note=lambda pull: pull.answer,
        sortable=False,
        term="whose-failure",
        csv=("answer",),
    ),
    Column("last_run", "Last run", numeric=True, default_order=DESCENDING),
)

PULL_COLUMNS_IN_TERMINAL = (
    Column("number", "Pull request", show=str),
    Column("title", "Title", sortable=False),
    Column("answer", "Verdict", sortable=False),
    Column("last_run", "Last run", numeric=True),
)
