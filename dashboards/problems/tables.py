"""The columns of the problems, for CSV and `ciwatch report`. The pages lay each one out as a card."""

from dashboards.kit.reports import Column, CsvField

COLUMNS = (
    Column("id", "Id", str, numeric=True),
    Column("state", "State", sortable=False),
    Column("kind", "Kind"),
    Column("repository", "Repository"),
    Column("title", "Problem"),
    Column("owners", "Owners", sortable=False),
    Column("began_at", "Since"),
)
CSV_COLUMNS = (
    *COLUMNS,
    Column("resolved_at", "Resolved", sortable=False),
    Column("silent_until", "Silent until"),
    Column("error", "Error", sortable=False),
    Column("reason", "Likely reason", sortable=False),
    Column("harm_reason", "Why it ranks so", sortable=False),
    Column(
        "issue_url",
        "Issue",
        sortable=False,
        csv=(
            CsvField("workflows", lambda row: "; ".join(row.workflows)),
            "assignee",
            CsvField("url", lambda row: row.problem_path),
        ),
    ),
)
