"""A series over time: its points, its levels in their noise, and where they changed."""

from collections.abc import Sequence
from typing import NamedTuple

from dashboards.benchmarks.detection import Detection
from dashboards.benchmarks.models import ChangeKind, LevelChange
from dashboards.benchmarks.series import Point
from dashboards.kit import words
from dashboards.kit.charts import PALETTE, Chart, axis, label, local
from dashboards.kit.scope import link
from ingest.models import Series

BAND_WIDTHS = 2  # of noise on each side of a level, which hold about 95% of its points

# More than these would overlap.
MAX_NAN_MARKS = 5
MAX_CAPTIONS = 6

_COLOURS: dict[str, str] = {
    ChangeKind.REGRESSION: "@bad",
    ChangeKind.IMPROVEMENT: "@good",
    ChangeKind.CHANGE: "@warn",
}


class Overlay(NamedTuple):
    """Another series, drawn on the same axes."""

    series: Series
    points: Sequence[Point]


class _Stretch(NamedTuple):
    """In the chart's time zone and unit."""

    start: str
    end: str
    level: float
    low: float
    high: float


class _Mark(NamedTuple):
    at: str
    caption: str
    colour: str


def history(
    series: Series,
    points: Sequence[Point],
    detection: Detection,
    changes: Sequence[LevelChange],
    overlays: Sequence[Overlay],
    height: int,
) -> Chart:
    level = detection.present_level
    scale, shown_unit = words.scale_for(1 if level is None else level, series.unit)
    stretches = _stretches(points, detection, scale)
    marks = _marks(points, changes)

    name = str(series) if overlays else "Measured"
    traces = [
        _points_trace(name, points, series.unit, scale, "@accent"),
        _level_trace(stretches),
    ]
    if any(point.baseline is not None for point in points):
        traces.append(_baseline_trace(points, series.unit, scale))
    for overlay, colour in zip(overlays, PALETTE[1:], strict=False):
        traces.append(_points_trace(str(overlay.series), overlay.points, series.unit, scale, colour))

    layout = {
        "yaxis": axis(shown_unit or series.metric),
        "shapes": [*map(_noise_band, stretches), *map(_upright_line, marks)],
        "annotations": [_caption(mark) for mark in marks[-MAX_CAPTIONS:]],
    }
    return Chart(f"{series} over time", traces, layout, height)


def _stretches(points: Sequence[Point], detection: Detection, scale: float) -> list[_Stretch]:
    ends = [level.start for level in detection.levels[1:]]
    ends.append(len(points))

    stretches = []
    for level, end in zip(detection.levels, ends, strict=False):
        reach = BAND_WIDTHS * detection.noise_at(level.value)
        stretch = _Stretch(
            start=local(points[level.start].at),
            end=local(points[end - 1].at),
            level=level.value / scale,
            low=(level.value - reach) / scale,
            high=(level.value + reach) / scale,
        )
        stretches.append(stretch)
    return stretches


def _marks(points: Sequence[Point], changes: Sequence[LevelChange]) -> list[_Mark]:
    marks = []
    for change in changes:
        marks.append(_Mark(local(change.at), words.signed(change.percent), _COLOURS[change.kind]))

    nans = [point for point in points if point.value is None]
    for point in nans[-MAX_NAN_MARKS:]:
        marks.append(_Mark(local(point.at), "NaN", "@bad"))
    return marks


def _points_trace(name: str, points: Sequence[Point], unit: str, scale: float, colour: str) -> dict[str, object]:
    times = []
    values = []
    hover_texts = []
    links = []
    for point in points:
        times.append(local(point.at))
        values.append(None if point.value is None else point.value / scale)
        hover_texts.append(label(f"{words.quantity(point.value, unit)} at {point.sha[:7]}"))
        links.append(link("run", point.run_id) if point.run_id else "")

    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": label(name),
        "x": times,
        "y": values,
        "hovertext": hover_texts,
        "hoverinfo": "x+text",
        "customdata": links,
        "line": {"color": colour, "width": 1},
        "marker": {"size": 6},
    }


def _baseline_trace(points: Sequence[Point], unit: str, scale: float) -> dict[str, object]:
    baselines = [point._replace(value=point.baseline) for point in points]
    trace = _points_trace("The job's own baseline", baselines, unit, scale, "@purple")
    return trace | {
        "mode": "lines",
        "line": {"color": "@purple", "dash": "dot", "shape": "hv", "width": 1},
    }


def _level_trace(stretches: Sequence[_Stretch]) -> dict[str, object]:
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


def _upright_line(mark: _Mark) -> dict[str, object]:
    return {
        "type": "line",
        "x0": mark.at,
        "x1": mark.at,
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": {"color": mark.colour, "dash": "dash", "width": 1},
    }


def _caption(mark: _Mark) -> dict[str, object]:
    return {
        "x": mark.at,
        "yref": "paper",
        "y": 1,
        "yanchor": "bottom",
        "text": mark.caption,
        "showarrow": False,
        "font": {"color": mark.colour},
    }
