"""The time to a verdict, day by day."""

from collections.abc import Sequence
from typing import NamedTuple

from dashboards.kit import words
from dashboards.kit.charts import Chart, axis, day_axis, time_scale
from dashboards.turnaround.shapes import Day


class _Line(NamedTuple):
    name: str
    seconds: str  # a field of Day
    pushes: str  # likewise
    colour: str
    dash: str
    symbol: str


_LINES = (
    _Line("All green, median", "green_p50_s", "passed", "@accent", "solid", "circle"),
    _Line("All green, p90", "green_p90_s", "passed", "@muted", "dot", "diamond"),
    _Line("First failure, median", "failure_p50_s", "failures", "@orange", "dash", "square"),
)


def by_day(days: Sequence[Day]) -> Chart | None:
    longest_s = max((max(day.green_p90_s or 0, day.failure_p50_s or 0) for day in days), default=0)
    if not longest_s:
        return None

    scale = time_scale(longest_s)
    traces = [_trace(line, days, scale.seconds) for line in _LINES]
    layout = {
        "xaxis": day_axis([day.day for day in days]),
        "yaxis": axis(f"From the push, {scale.unit}", rangemode="tozero"),
    }
    return Chart("The time from a push to its verdict, for each day", traces, layout, height=300)


def _trace(line: _Line, days: Sequence[Day], unit_s: int) -> dict[str, object]:
    times = [getattr(day, line.seconds) for day in days]
    counts = [words.count(getattr(day, line.pushes), "push", "pushes") for day in days]
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": line.name,
        "x": [day.day for day in days],
        "y": [None if seconds is None else round(seconds / unit_s, 2) for seconds in times],
        "hovertext": [f"{words.duration(seconds)}, {count}" for seconds, count in zip(times, counts, strict=True)],
        "hoverinfo": "x+text+name",
        "line": {"color": line.colour, "width": 2, "dash": line.dash},
        "marker": {"size": 6, "symbol": line.symbol},
    }
