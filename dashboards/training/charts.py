"""A pull request's curves over the default branch's band."""

from dashboards.kit.charts import Chart, axis, label
from dashboards.training.movement import Movement
from dashboards.training.shapes import Band, Plot
from ingest.models.training import Curve

HEIGHT = 290
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")


def chart_of(plot: Plot, moved: Movement) -> Chart:
    traces = _band_traces(plot.band) if plot.band.steps else []
    for (name, curve), dash in zip(sorted(plot.seeds.items()), _DASHES, strict=False):
        traces.append(_seed_trace(name, curve, dash))

    layout: dict[str, object] = {"xaxis": axis("Step"), "hovermode": "x"}
    if moved.first_step is not None and moved.last_step is not None:
        line = {
            "type": "line",
            "yref": "paper",
            "y0": 0,
            "y1": 1,
            "line": {"color": "@muted", "dash": "dot", "width": 1},
        }
        layout["shapes"] = [line | {"x0": step, "x1": step} for step in (moved.first_step, moved.last_step)]
        middle = (moved.first_step + moved.last_step) / 2
        caption = {"x": middle, "yref": "paper", "y": 1, "xanchor": "center", "yanchor": "bottom"}
        layout["annotations"] = [caption | {"text": "judged", "showarrow": False}]
    return Chart(f"{plot.key} of {plot.experiment}, by step", traces, layout, HEIGHT)


def _mode(steps: list[float]) -> str:
    """A line through one point would not show."""
    return "lines" if len(steps) > 2 else "lines+markers"


def _band_traces(band: Band) -> list[dict[str, object]]:
    area = {
        "type": "scatter",
        "mode": "lines",
        "name": "Its range across seeds",
        "x": [*band.steps, *reversed(band.steps)],
        "y": [*band.high, *reversed(band.low)],
        "fill": "toself",
        "fillcolor": "@muted",
        "opacity": 0.3,
        "line": {"width": 0},
        "hoverinfo": "skip",
        "legendrank": 2,
    }
    mean = {
        "type": "scatter",
        "mode": _mode(band.steps),
        "name": "Default branch",
        "x": band.steps,
        "y": band.mean,
        "line": {"color": "@muted", "width": 2.5},
        "legendrank": 1,
    }
    return [area, mean]


def _seed_trace(name: str, curve: Curve, dash: str) -> dict[str, object]:
    ending = "infinity" if curve.overflowed else "NaN"
    return {
        "type": "scatter",
        "mode": _mode(curve.steps),
        "name": label(f"{name}, then {ending}" if curve.ends_in_nan else name, 30),
        "x": curve.steps,
        "y": curve.values,
        "line": {"color": "@accent", "width": 1.5, "dash": dash},
    }
