from collections.abc import Sequence
from typing import Any

from dashboards.benchmarks.detection import Detection
from dashboards.benchmarks.models import LevelChange
from dashboards.benchmarks.series import Point
from dashboards.kit import words
from dashboards.kit.charts import PALETTE, Chart, axis, label, local
from dashboards.kit.scope import link
from ingest.models import Series

_COLOURS = {"regression": "@bad", "improvement": "@good", "change": "@warn"}


def _points(name: str, points: Sequence[Point], unit: str, scale: float, colour: str) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": label(name),
        "x": [local(point.at) for point in points],
        "y": [None if point.value is None else point.value / scale for point in points],
        "hovertext": [label(f"{words.quantity(point.value, unit)} at {point.sha[:7]}") for point in points],
        "hoverinfo": "x+text",
        "customdata": [link("run", point.run_id) if point.run_id else "" for point in points],
        "line": {"color": colour, "width": 1},
        "marker": {"size": 6},
    }


def history(
    series: Series,
    points: Sequence[Point],
    found: Detection,
    changes: Sequence[LevelChange],
    overlays: Sequence[tuple[Series, Sequence[Point]]] = (),
    height: int = 360,
) -> Chart:
    scale, unit = words.scale_for(found.levels[-1][1] if found.levels else 1, series.unit)
    traces = [_points(str(series) if overlays else "Measured", points, series.unit, scale, "@accent")]
    ends = [*(start - 1 for start, _ in found.levels[1:]), len(points) - 1]
    line: dict[str, list[Any]] = {"x": [], "y": []}
    shapes = []
    for (start, level), end in zip(found.levels, ends, strict=False):
        span, reach = (
            [local(points[start].at), local(points[end].at)],
            2 * found.noise * (level if found.relative else 1),
        )
        line["x"] += [*span, None]
        line["y"] += [level / scale, level / scale, None]
        band = {
            "type": "rect",
            "x0": span[0],
            "x1": span[1],
            "y0": (level - reach) / scale,
            "y1": (level + reach) / scale,
        }
        shapes.append(band | {"fillcolor": "@muted", "opacity": 0.14, "line": {"width": 0}, "layer": "below"})
    traces.append(
        line
        | {
            "type": "scatter",
            "mode": "lines",
            "name": "Level, in its noise band",
            "line": {"color": "@muted"},
            "hoverinfo": "skip",
        }
    )
    if any(point.baseline is not None for point in points):
        baselines = _points(
            "The job's own baseline", [p._replace(value=p.baseline) for p in points], series.unit, scale, "@purple"
        )
        traces.append(
            baselines | {"mode": "lines", "line": {"color": "@purple", "dash": "dot", "shape": "hv", "width": 1}}
        )
    for (other, theirs), colour in zip(overlays, PALETTE[1:], strict=False):
        traces.append(_points(str(other), theirs, series.unit, scale, colour))
    marked = [(local(each.at), words.signed(each.percent), _COLOURS[each.kind]) for each in changes]
    marked += [(local(point.at), "NaN", "@bad") for point in points if point.value is None][-5:]
    shapes += [
        {
            "type": "line",
            "x0": at,
            "x1": at,
            "yref": "paper",
            "y0": 0,
            "y1": 1,
            "line": {"color": colour, "dash": "dash", "width": 1},
        }
        for at, _, colour in marked
    ]
    notes = [
        {
            "x": at,
            "yref": "paper",
            "y": 1,
            "yanchor": "bottom",
            "text": text,
            "showarrow": False,
            "font": {"color": colour},
        }
        for at, text, colour in marked[-6:]
    ]
    layout = {"yaxis": axis(unit or series.metric), "shapes": shapes, "annotations": notes}
    return Chart(f"{series} over time", traces, layout, height)
