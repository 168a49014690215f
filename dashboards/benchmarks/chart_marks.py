"""The upright lines of a series' chart, and their labels. The page's script moves the labels apart."""

from collections.abc import Sequence
from typing import NamedTuple

from dashboards.benchmarks.detail import ListedChange
from dashboards.benchmarks.models import ChangeKind
from dashboards.benchmarks.series import Point
from dashboards.kit import marks, words
from dashboards.kit.charts import label, local

MAX_NAN_MARKS = 5
MAX_LABELS = 30  # the browser shows those that fit, the most pressing first
LEADER_PX = 16  # from the top of a line to its label
TOP_MARGIN_PX = 54  # holds a leader and two lines of text

_COLOURS: dict[str, str] = {
    ChangeKind.REGRESSION: "@bad",
    ChangeKind.IMPROVEMENT: "@good",
    ChangeKind.CHANGE: "@warn",
}


class Mark(NamedTuple):
    at: str
    caption: str
    colour: str
    hover: str
    path: str = ""
    is_over: bool = False
    is_chosen: bool = False


def marks_of(points: Sequence[Point], changes: Sequence[ListedChange]) -> list[Mark]:
    """The most pressing first."""
    in_order = sorted(changes, key=_pressing_first)
    # The eye goes to the tallest cliff, so that needs its label whatever its kind.
    tallest = max(in_order, key=lambda listed: abs(listed.change.after - listed.change.before), default=None)
    in_order[1:] = sorted(in_order[1:], key=lambda listed: listed is not tallest)
    found = [_of_change(listed) for listed in in_order]
    nans = [point for point in points if point.value is None][-MAX_NAN_MARKS:]
    of_nans = [Mark(local(point.at), "NaN", "@bad", "Not a number") for point in reversed(nans)]
    return [*found[:1], *of_nans[:1], *found[1:], *of_nans[1:]]


def _pressing_first(listed: ListedChange) -> tuple[bool, bool, float]:
    is_pressing = listed.change.is_open_regression and not listed.outcome
    percent = listed.change.percent
    return not listed.is_chosen, not is_pressing, -abs(float("inf") if percent is None else percent)


def _of_change(listed: ListedChange) -> Mark:
    change = listed.change
    size = "from 0" if change.percent is None else words.signed(change.percent)
    caption = f"{size}<br>{listed.outcome}" if listed.outcome else f"{marks.look(change.kind).symbol} {size}"
    return Mark(
        at=local(change.at),
        caption=f"<b>{caption}</b>" if listed.is_chosen else caption,
        colour="@muted" if listed.outcome else _COLOURS[change.kind],
        hover=hover_of(listed),
        path=listed.path,
        is_over=bool(listed.outcome),
        is_chosen=listed.is_chosen,
    )


def hover_of(listed: ListedChange) -> str:
    kind = ", ".join(filter(None, [listed.change.kind.capitalize(), listed.outcome]))
    return "<br>".join(label(line) for line in (kind, listed.size, listed.commits.text))


def upright_line(mark: Mark) -> dict[str, object]:
    return {
        "type": "line",
        "x0": mark.at,
        "x1": mark.at,
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "layer": "below",
        "line": {"color": mark.colour, "dash": "dot" if mark.is_over else "dash", "width": 2 if mark.is_chosen else 1},
    }


def caption(mark: Mark) -> dict[str, object]:
    return {
        "name": mark.path,
        "x": mark.at,
        "yref": "paper",
        "y": 1,
        "ax": 0,
        "ay": -LEADER_PX,
        "yanchor": "bottom",
        "xanchor": "center",
        "arrowhead": 0,
        "arrowwidth": 1,
        "arrowcolor": mark.colour,
        "text": mark.caption,
        "hovertext": mark.hover,
        "captureevents": True,
        "font": {"color": mark.colour},
    }
