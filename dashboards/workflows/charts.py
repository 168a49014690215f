"""A workflow's, a job's or a step's figures, day by day."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date
from typing import Any, NamedTuple

from dashboards.kit import words
from dashboards.kit.charts import MOST_DAILY_TICKS, Chart, axis, day_axis, time_scale
from dashboards.workflows.figures import Tally, figures_of
from dashboards.workflows.shapes import Figures, SlowdownRow

HEIGHT = 260

Days = Mapping[date, Figures]


class DailyCharts(NamedTuple):
    durations: Chart
    outcomes: Chart
    success: Chart
    runner_time: Chart


class _Line(NamedTuple):
    field: str
    name: str
    colour: str
    dash: str


class _Bar(NamedTuple):
    name: str
    counts: list[int]
    colour: str
    pattern: str


_LINES = (
    _Line("worked_p50_s", "Median", "@accent", "solid"),
    _Line("worked_p90_s", "p90", "@orange", "dash"),
    _Line("skipped_work_p50_s", "Skipped the work", "@muted", "dot"),
)


def daily(tallies: Mapping[date, Tally], shortcuts: Sequence[int], slowdowns: Sequence[SlowdownRow]) -> DailyCharts:
    days = {day: figures_of(tallies[day], shortcuts) for day in sorted(tallies)}
    return DailyCharts(_durations(days, slowdowns), _outcomes(days), _success(days), _runner_time(days))


def _layout(days: Days, yaxis: dict[str, Any], **more: object) -> dict[str, Any]:
    return {"xaxis": day_axis(days), "yaxis": yaxis, **more}


def _known(days: Days, field: str) -> dict[date, float]:
    values = {day: getattr(figures, field) for day, figures in days.items()}
    return {day: value for day, value in values.items() if value is not None}


def _trace(name: str, values: Mapping[date, float], unit: float, texts: Sequence[str]) -> dict[str, Any]:
    return {
        "name": name,
        "x": list(values),
        "y": [round(value / unit, 2) for value in values.values()],
        "hovertext": texts,
        "hoverinfo": "x+text+name",
    }


def _as_line(colour: str, dash: str = "solid") -> dict[str, Any]:
    line = {"color": colour, "width": 2, "dash": dash}
    return {"type": "scatter", "mode": "lines+markers", "line": line, "marker": {"size": 5}}


def _durations(days: Days, slowdowns: Sequence[SlowdownRow]) -> Chart:
    series = {line: values for line in _LINES if (values := _known(days, line.field))}
    scale = time_scale(max((max(values.values()) for values in series.values()), default=0))

    traces = []
    for line, values in series.items():
        texts = [words.duration(value) for value in values.values()]
        traces.append(_trace(line.name, values, scale.seconds, texts) | _as_line(line.colour, line.dash))

    slower = sorted({slowdown.first_slow_at.astimezone(UTC).date() for slowdown in slowdowns})
    rule = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"color": "@bad", "width": 1}}
    caption = {"text": "slower", "yref": "paper", "y": 0, "xanchor": "left", "showarrow": False}
    layout = _layout(
        days,
        axis(scale.unit.capitalize(), rangemode="tozero"),
        showlegend=True,
        shapes=[rule | {"x0": day, "x1": day} for day in slower],
        annotations=[caption | {"x": day} for day in slower],
    )
    return Chart("The duration of passes on each day", traces, layout, HEIGHT)


def _outcomes(days: Days) -> Chart:
    each = days.values()
    bars = (
        _Bar("Passed", [day.passed - day.skipped_work for day in each], "@good", ""),
        _Bar("Passed, skipping the work", [day.skipped_work for day in each], "@teal", "."),
        _Bar("Failed", [day.failed for day in each], "@bad", "x"),
        _Bar("Cancelled", [day.cancelled for day in each], "@muted", "/"),
    )
    traces = [
        {
            "type": "bar",
            "name": bar.name,
            "x": list(days),
            "y": bar.counts,
            "marker": {"color": bar.colour, "pattern": {"shape": bar.pattern, "fillmode": "overlay"}},
        }
        for bar in bars
        if any(bar.counts)
    ]
    is_few = max((day.runs for day in each), default=0) < MOST_DAILY_TICKS
    layout = _layout(days, axis("Runs", dtick=1) if is_few else axis("Runs"), barmode="stack", showlegend=True)
    return Chart("Runs on each day, by their outcome", traces, layout, HEIGHT)


def _success(days: Days) -> Chart:
    rates = _known(days, "success_rate")
    texts = [f"{days[day].passed:,} of {days[day].passed + days[day].failed:,}" for day in rates]
    trace = _trace("Passed", rates, 0.01, texts) | _as_line("@accent")
    return Chart("The success rate on each day", [trace], _layout(days, axis("Percent", range=[-5, 105])), HEIGHT)


def _runner_time(days: Days) -> Chart:
    seconds = _known(days, "runner_s")
    scale = time_scale(max(seconds.values(), default=0))
    texts = [words.runner_time(value) for value in seconds.values()]
    trace = _trace("Runner time", seconds, scale.seconds, texts) | {"type": "bar", "marker": {"color": "@accent"}}
    return Chart("Runner time on each day", [trace], _layout(days, axis(scale.unit.capitalize())), HEIGHT)
