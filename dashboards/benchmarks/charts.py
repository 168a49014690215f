"""A series over time: its points, its levels in their noise, and where they changed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from dashboards.benchmarks import chart_marks
from dashboards.benchmarks.axes import ValueRange, time_axis, value_axis, value_range
from dashboards.benchmarks.chart_machines import MAX_LEGEND, SYMBOLS, by_machine
from dashboards.benchmarks.detail import ListedChange
from dashboards.benchmarks.detection import Detection
from dashboards.benchmarks.facets import natural_order
from dashboards.benchmarks.ranges import is_sha, short
from dashboards.benchmarks.series import Point
from dashboards.config import zone
from dashboards.kit import words
from dashboards.kit.charts import PALETTE, Chart, axis, label, local
from dashboards.kit.scope import link
from ingest.models import Series

BAND_WIDTHS = 2  # of noise on each side of a level, which hold about 95% of its points
LEGEND_ROW_PX = 20
ONE_POINT_HEIGHT_PX = 180

Trace = dict[str, Any]

_UNIT_NAMES = {"s": "seconds", "B": "bytes"}  # a lone letter on its side cannot be read

# One for each colour of the palette, so that no line is known by its colour alone.
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")


class Line(NamedTuple):
    """The series itself, or another that is drawn on the same axes."""

    name: str
    points: Sequence[Point]
    machines: Sequence[str] = ()  # of each point
    reference: str = ""  # the machine as on which its levels are given, if their speeds differ
    on_reference: Sequence[Point] = ()


class _Stretch(NamedTuple):
    """In the chart's time zone and unit."""

    start: str
    end: str
    level: float
    low: float
    high: float


@dataclass(frozen=True)
class _Canvas:
    series: Series
    shown: ValueRange
    scale: words.Scale

    def y(self, value: float | None) -> float | None:
        return None if value is None else value / self.scale.size

    @cached_property
    def commits_path(self) -> str:
        """Reversing a route for each point would take longer than all the rest."""
        return link("commit", *self.series.repository.full_name.split("/"), "0").removesuffix("0")

    @cached_property
    def runs_path(self) -> str:
        return link("run", 0).removesuffix("0")

    def path_of(self, point: Point) -> str:
        if point.run_id:
            return f"{self.runs_path}{point.run_id}"
        return self.commits_path + point.sha if is_sha(point.sha) else ""

    def hover_of(self, point: Point, machine: str) -> str:
        value = words.quantity(point.value, self.series.unit)
        measured = label(f"{value} at {short(point.sha)}" if point.sha else value)
        return f"{measured}<br>on {label(machine)}" if machine else measured

    def y_axis(self) -> dict[str, Any]:
        unit = _UNIT_NAMES.get(self.scale.unit, self.scale.unit)
        title = "logarithmic scale" if self.shown.is_logarithmic else unit  # its ticks then have their units
        return axis(title, **value_axis(self.shown, self.scale.size, label(self.series.unit)))


def history(
    series: Series,
    title: str,
    lines: Sequence[Line],
    detection: Detection,
    changes: Sequence[ListedChange],
    height: int,
) -> Chart:
    """The first line is the series' own."""
    points = lines[0].points
    baselines = [point._replace(value=point.baseline) for point in points]
    numbers = [_numbers(each) for each in (baselines, *(line.points for line in lines))]
    # Of a point or two, a level would claim more than is known.
    levels = [level.value for level in detection.levels] if len(numbers[1]) > 2 else []
    shown = value_range([*numbers, _numbers(lines[0].on_reference)], levels) or ValueRange(0, 1)
    canvas = _Canvas(series, shown, words.scale_for(max(abs(shown.low), abs(shown.high)), series.unit))

    traces = [_points_trace(canvas, line, place) for place, line in enumerate(lines)]
    if len(lines) > 1 and all(len(line.points) == 1 for line in lines):
        return _side_by_side(canvas, title, traces, height)

    _lead_to_changes(traces[0], points, changes)
    off_scale = _off_scale_trace(canvas, lines, traces)
    stretches = _stretches(canvas, points, detection) if levels else []
    extras = [_level_trace(stretches)] if stretches else []
    if numbers[0]:
        extras.append(_baseline_trace(canvas, baselines))
    if len(lines) == 1 and len(set(lines[0].machines)) > 1:
        extras += by_machine(traces[0], lines[0].machines)
        traces[0] = _thread_trace(canvas, lines[0], traces[0])
    traces[1:1] = extras
    if off_scale["x"]:
        traces.append(off_scale)

    marked = sum(trace["mode"] == "markers" for trace in extras)
    marks = chart_marks.marks_of(points, changes)
    layout = {
        "xaxis": time_axis([point.at for line in lines for point in line.points]),
        "yaxis": canvas.y_axis(),
        "shapes": [*map(_noise_band, stretches), *map(chart_marks.upright_line, marks)],
        "annotations": [chart_marks.caption(mark) for mark in marks[: chart_marks.MAX_LABELS]],
    }
    if marks:
        layout["margin"] = {"l": 8, "r": 8, "t": chart_marks.TOP_MARGIN_PX, "b": 8}
    if len(points) == len(lines) == 1:
        height = ONE_POINT_HEIGHT_PX
    return Chart(f"{title} over time", traces, layout, height + LEGEND_ROW_PX * (len(lines) - 1 + marked))


def _numbers(points: Sequence[Point]) -> list[float]:
    return [point.value for point in points if point.value is not None]


def _side_by_side(canvas: _Canvas, title: str, traces: list[Trace], height: int) -> Chart:
    """Each was measured once, so time would show only the order in which they ran."""
    for trace in traces:
        trace["x"] = [trace["name"]]
        trace["marker"]["size"] = 11

    names = sorted((trace["name"] for trace in traces), key=natural_order)
    values = [name.partition("=")[2] for name in names]
    parameters = {name.partition("=")[0] for name in names}
    xaxis: dict[str, Any] = {"type": "category", "categoryarray": names, "range": [-0.5, len(names) - 0.5]}
    if len(parameters) == 1 and not any("=" in value for value in values):
        xaxis |= {"title": {"text": parameters.pop()}, "tickvals": names, "ticktext": values}

    # From zero, so that heights can be compared.
    if canvas.shown.low > 0 and not canvas.shown.is_logarithmic:
        canvas = replace(canvas, shown=canvas.shown._replace(low=0))
    layout = {"xaxis": xaxis, "yaxis": canvas.y_axis(), "showlegend": False}
    return Chart(f"{title} beside its siblings", traces, layout, height)


def _stretches(canvas: _Canvas, points: Sequence[Point], detection: Detection) -> list[_Stretch]:
    ends = [level.start for level in detection.levels[1:]]
    ends.append(len(points))

    stretches = []
    for level, end in zip(detection.levels, ends, strict=False):
        reach = BAND_WIDTHS * detection.noise_at(level.value)
        stretch = _Stretch(
            start=local(points[level.start].at),
            end=local(points[end - 1].at),
            level=level.value / canvas.scale.size,
            low=canvas.shown.nearest(level.value - reach) / canvas.scale.size,
            high=canvas.shown.nearest(level.value + reach) / canvas.scale.size,
        )
        stretches.append(stretch)
    return stretches


def _points_trace(canvas: _Canvas, line: Line, place: int) -> Trace:
    time_zone = zone()
    machines = line.machines or [""] * len(line.points)
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": label(line.name, MAX_LEGEND),
        "x": [local(point.at, time_zone) for point in line.points],
        "y": [canvas.y(point.value) for point in line.points],
        "hovertext": [canvas.hover_of(point, machine) for point, machine in zip(line.points, machines, strict=True)],
        "hoverinfo": "x+text",
        "xhoverformat": "%-d %b %Y, %H:%M",
        "customdata": [canvas.path_of(point) for point in line.points],
        "line": {"color": PALETTE[place], "dash": _DASHES[place], "width": 1},
        "marker": {"size": 7 if place else 6, "symbol": SYMBOLS[place]},
    }


def _thread_trace(canvas: _Canvas, line: Line, measured: Trace) -> Trace:
    """It joins the machines' markers. Where their speeds differ, it shows what was judged, so that a step is one."""
    thread = measured | {"mode": "lines", "hoverinfo": "skip", "showlegend": bool(line.on_reference)}
    if line.on_reference:
        thread["name"] = label(f"All as on {line.reference or 'one machine'}", MAX_LEGEND)
        thread["y"] = [canvas.y(point.value) for point in line.on_reference]
    return thread


def _lead_to_changes(trace: Trace, points: Sequence[Point], changes: Sequence[ListedChange]) -> None:
    """The first point at a new level opens its change, from which its run is one more click."""
    by_first_point = {(each.change.at, each.change.run_id, each.change.sha): each for each in changes}
    for index, point in enumerate(points):
        if listed := by_first_point.get((point.at, point.run_id, point.sha)):
            trace["customdata"][index] = listed.path
            trace["hovertext"][index] += f"<br>{chart_marks.hover_of(listed)}"


def _off_scale_trace(canvas: _Canvas, lines: Sequence[Line], traces: Sequence[Trace]) -> Trace:
    """An arrowhead at the edge for each point that is beyond it."""
    copied = ("x", "hovertext", "customdata")
    arrows: Trace = {key: [] for key in (*copied, "y")}
    symbols = []
    for line, trace in zip(lines, traces, strict=True):
        for index, point in enumerate(line.points):
            if point.value is not None and not canvas.shown.holds(point.value):
                for key in copied:
                    arrows[key].append(trace[key][index])
                arrows["y"].append(canvas.y(canvas.shown.nearest(point.value)))
                symbols.append("triangle-up" if point.value > canvas.shown.high else "triangle-down")

    marker = {"size": 11, "symbol": symbols, "color": "@text"}
    return traces[0] | arrows | {"name": f"Off the scale ({len(symbols):,})", "mode": "markers", "marker": marker}


def _baseline_trace(canvas: _Canvas, baselines: Sequence[Point]) -> Trace:
    return _points_trace(canvas, Line("The job's own baseline", baselines), place=0) | {
        "mode": "lines",
        "line": {"color": "@purple", "dash": "dot", "shape": "hv", "width": 1},
    }


def _level_trace(stretches: Sequence[_Stretch]) -> Trace:
    times: list[str | None] = []
    levels: list[float | None] = []
    for stretch in stretches:
        # None breaks the line between one stretch and the next.
        times += [stretch.start, stretch.end, None]
        levels += [stretch.level, stretch.level, None]

    return {
        "x": times,
        "y": levels,
        "type": "scatter",
        "mode": "lines",
        "name": "Level, in its noise band",
        "line": {"color": "@muted"},
        "hoverinfo": "skip",
    }


def _noise_band(stretch: _Stretch) -> dict[str, object]:
    return {
        "type": "rect",
        "x0": stretch.start,
        "x1": stretch.end,
        "y0": stretch.low,
        "y1": stretch.high,
        "fillcolor": "@muted",
        "opacity": 0.14,
        "line": {"width": 0},
        "layer": "below",
    }
