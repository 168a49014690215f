"""The columns of the benchmarks' tables."""

from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import urlencode

from dashboards.benchmarks.comparison import ComparisonVerdict
from dashboards.benchmarks.models import ChangeKind, Status
from dashboards.benchmarks.report import ChangeRow, SeriesRow
from dashboards.kit import marks, words
from dashboards.kit.reports import ASCENDING, Column, CsvField, ranked_as
from dashboards.kit.scope import link


def _state(row: SeriesRow) -> tuple[str, str]:
    """Its look, and its words."""
    if row.is_acknowledged:
        return "quiet", "intended" if row.is_intended else "acknowledged"
    if row.status == Status.STEADY and (row.failed_runs or row.unmeasured):
        return "quiet", "not measured"
    if row.status == Status.STEADY and row.noise is None:
        return "quiet", "too few points"
    if row.is_fixed:
        return "fixed", "fixed"
    return row.status, Status(row.status).label


def _state_note(row: SeriesRow) -> str:
    if row.failed_runs:
        return f"the last {row.failed_runs} runs failed without it"
    if row.unmeasured:
        return f"{words.count(row.unmeasured, 'later result')} measured nothing"
    return _fixed(row)


def _fixed(row: SeriesRow) -> str:
    fixed = [change for change in row.changes if change.kind == ChangeKind.REGRESSION and not change.open]
    if len(fixed) == 1:
        return f"the regression of {words.day(fixed[0].at)} is fixed"
    return f"{len(fixed)} regressions are fixed" if fixed else ""


def _change_link(change: ChangeRow | None, kept: Mapping[str, str]) -> str:
    if not change:
        return ""
    return change.path.replace("?", f"?{urlencode(kept)}&", 1) if kept else change.path


def _noise(percent: float | None) -> str:
    return words.UNKNOWN if percent is None else f"± {percent:.1f}%"


COLUMNS = (
    Column(
        "name",
        "Series",
        text=lambda row: row.title,
        note=lambda row: " · ".join(filter(None, [row.repository, row.details])),
        term="series",
        rank=lambda row: row.title.casefold(),
        csv=("repository", CsvField("series_id", lambda row: row.id), "title", "unit", "better"),
    ),
    Column(
        "status",
        "State",
        html=lambda row: marks.badge(*_state(row)),
        text=lambda row: _state(row)[1],
        note=_state_note,
        term="change",
        rank=ranked_as("status", Status.values),
        default_order=ASCENDING,
    ),
    Column(
        "percent",
        "Change",
        words.signed,
        numeric=True,
        csv=(
            CsvField("change_run_id", lambda row: row.leading_change and row.leading_change.run_id),
            CsvField("change_sha", lambda row: row.leading_change and row.leading_change.sha),
        ),
    ),
    Column("spark", "Trend", html=lambda row: marks.sparkline(row.spark, "The latest values"), sortable=False),
    Column("last_value", "Latest", text=lambda row: words.quantity(row.last_value, row.unit), numeric=True),
    Column("points", "Points", numeric=True),
    Column("last_at", "Measured", words.day, numeric=True),
)


def linked_columns(kept: Mapping[str, str]) -> list[Column]:
    """For the page, where links keep its repository and window."""
    links = {
        "name": lambda row: link("series", row.id, **kept),
        "percent": lambda row: _change_link(row.leading_change, kept),
    }
    return [replace(column, link=links.get(column.name)) for column in COLUMNS]


COMPARISON_COLUMNS = (
    Column(
        "name",
        "Series",
        text=lambda row: row.title.text,
        link=lambda row: link("series", row.series_id),
        note=lambda row: row.title.rest,
        rank=lambda row: row.title.text.casefold(),
        csv=("series_id", CsvField("title", lambda row: row.title.text), "unit"),
    ),
    Column(
        "base",
        "Base",
        html=lambda row: words.quantity(row.base, row.unit),
        note=lambda row: row.scaling.of_base,
        numeric=True,
    ),
    Column(
        "value",
        "This",
        html=lambda row: words.quantity(row.value, row.unit),
        note=lambda row: row.scaling.of_head,
        numeric=True,
    ),
    Column("percent", "Change", words.signed, numeric=True),
    Column("noise_percent", "Noise", _noise, numeric=True, term="noise"),
    Column(
        "verdict",
        "Verdict",
        html=lambda row: marks.badge(row.verdict),
        rank=ranked_as("verdict", ComparisonVerdict),
        default_order=ASCENDING,
    ),
)
