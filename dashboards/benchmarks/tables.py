"""The columns of the benchmarks' tables."""

from dashboards.benchmarks.models import Status
from dashboards.benchmarks.report import SeriesRow
from dashboards.kit import marks, words
from dashboards.kit.reports import Column
from dashboards.kit.scope import link


def _status(row: SeriesRow) -> str:
    waved = row.status == Status.REGRESSION and all(
        c.acknowledged for c in row.changes if c.open and c.kind == "regression"
    )
    return marks.badge("quiet", "acknowledged") if waved else marks.badge(row.status, Status(row.status).label)


COLUMNS = (
    Column("name", "Series", link=lambda row: link("series", row.id), note=lambda row: row.repository, term="series"),
    Column("status", "State", html=_status, term="change"),
    Column("percent", "Change", words.signed, numeric=True),
    Column("spark", "Trend", html=lambda row: marks.sparkline(row.spark, "The latest values"), sortable=False),
    Column("last_value", "Latest", html=lambda row: words.quantity(row.last_value, row.unit), numeric=True),
    Column("points", "Points", numeric=True),
    Column("last_at", "Measured", words.day, numeric=True),
)
