from dashboards.kit import marks, words
from dashboards.kit.reports import Column

ERROR_LENGTH = 120


def _first_line(error: str) -> str:
    return words.shortened(error.partition("\n")[0], ERROR_LENGTH)


FAILURE_COLUMNS = (
    Column("label", "Whose"),
    Column("job", "Job"),
    Column("test", "Test"),
    Column("error", "Error", show=_first_line),
    Column("reason", "Why"),
)

PULL_COLUMNS = (
    Column("number", "#", show=str, link=lambda pull: pull.url),
    Column(
        "title",
        "Pull request",
        link=lambda pull: pull.url,
        note=lambda pull: " · ".join(filter(None, [pull.repository, pull.author, "closed" * (pull.open is False)])),
        sortable=False,
    ),
    Column(
        "verdict",
        "Verdict",
        html=lambda pull: marks.badge(pull.look, pull.verdict_text),
        note=lambda pull: pull.answer,
        sortable=False,
        term="whose-failure",
    ),
    Column("last_run", "Last run", numeric=True),
)
