"""The columns of the findings, as `ciwatch report` prints them."""

from dashboards.kit.reports import Column

FINDING_COLUMNS = (
    Column("id", "Id", str, numeric=True),
    Column("kind", "Kind"),
    Column("repository", "Repository"),
    Column("title", "Finding"),
)
