"""Plotly figures as plain data. The page's script draws them, and swaps each `@name` for the theme's colour."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from html import escape
from typing import Any, NamedTuple

from dashboards.config import zone

PALETTE = ("@accent", "@orange", "@teal", "@purple", "@pink", "@muted")
LEAST_UNITS_ON_AXIS = 3  # with fewer, its ticks would be fractions
DAY_MS = 86_400_000
DAYS_A_MARGIN = 30  # of a chart's span, for each day left free at its ends
MOST_DAILY_TICKS = 8


class TimeScale(NamedTuple):
    seconds: int
    unit: str


_LARGER_SCALES = (TimeScale(3600, "hours"), TimeScale(60, "minutes"))


@dataclass
class Chart:
    """A trace's `customdata`, where present, holds the address to which each point leads."""

    description: str
    traces: list[dict[str, Any]]
    layout: dict[str, Any]
    height: int = 280

    @property
    def figure(self) -> dict[str, Any]:
        layout = {"height": self.height} | self.layout
        return {"data": self.traces, "layout": layout}

    def __bool__(self) -> bool:
        return any(trace.get("x") for trace in self.traces)


def label(text: str, length: int = 70) -> str:
    """Text that Plotly will show as it is. A long name keeps its end, which is where names differ."""
    if len(text) > length:
        text = "…" + text[1 - length :]

    # Plotly renders a few HTML tags and links in any text, and fills in `%{field}`.
    return escape(text, quote=False).replace("%{", "%\u200b{")


def local(time: datetime | float, time_zone: tzinfo | None = None) -> str:
    """Plotly knows no time zones. For thousands of times, pass the team's, since finding it looks at the settings."""
    moment = time if isinstance(time, datetime) else datetime.fromtimestamp(time, UTC)
    return f"{moment.astimezone(time_zone or zone()):%Y-%m-%d %H:%M:%S}"


def time_scale(longest_s: float) -> TimeScale:
    for scale in _LARGER_SCALES:
        if longest_s >= LEAST_UNITS_ON_AXIS * scale.seconds:
            return scale
    return TimeScale(1, "seconds")


def day_axis(days: Collection[date]) -> dict[str, object]:
    """Over a few days, Plotly would mark hours. So a chart spans all the days, even if few have a figure."""
    xaxis: dict[str, object] = {"type": "date", "tickformat": "%-d %b"}
    if days:
        span = (max(days) - min(days)).days
        margin = timedelta(days=span // DAYS_A_MARGIN)
        xaxis["range"] = [f"{min(days) - margin - timedelta(days=1)} 12:00", f"{max(days) + margin} 12:00"]
        xaxis["dtick"] = DAY_MS * (1 + span // MOST_DAILY_TICKS)
        xaxis["tick0"] = min(days)
    return xaxis


def axis(title: str, **options: Any) -> dict[str, Any]:
    return {"title": {"text": label(title)}} | options
