"""The columns of the benchmarks' tables."""

from dashboards.benchmarks.models import Status
from dashboards.benchmarks.report import SeriesRow
from dashboards.kit import marks, words
from dashboards.kit.reports import Column
from dashboards.kit.scope import link


def _status(row: SeriesRow) -> str:
    if row.is_acknowledged:
        return marks.badge("quiet", "intended" if row.is_intended else "acknowledged")
    return marks.badge(row.status, Status(row.status).label)


def _noise(percent: float | None) -> str:
    return words.UNKNOWN if percent is None else f"± {percent:.1f}%"


COLUMNS = (
    Column("name", "Series", link=lambda row: link("series", row.id), note=lambda row: row.repository, term="series"),
    Column("status", "State", html=_status, term="change"),
    Column("percent", "Change", words.signed, numeric=True),
    Column("spark", "Trend", html=lambda row: marks.sparkline(row.spark, "The latest values"), sortable=False),
    Column("last_value", "Latest", html=lambda row: words.quantity(row.last_value, row.unit), numeric=True),
    Column("points", "Points", numeric=True),
    Column("last_at", "Measured", words.day, numeric=True),
)

COMPARISON_COLUMNS = (
    Column("name", "Series", link=lambda row: link("series", row.series_id)),
    Column("base", "Base", html=lambda row: words.quantity(row.base, row.unit), numeric=True),
    Column("value", "This", html=lambda row: words.quantity(row.value, row.unit), numeric=True),
    Column("percent", "Change", words.signed, numeric=True),
    Column("noise_percent", "Noise", _noise, numeric=True, term="noise"),
    Column("verdict", "Verdict", html=lambda row: marks.badge(row.verdict)),
)
