"""Which machine measured each point of a chart. Each has a shape of its own, as well as a colour."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from dashboards.benchmarks.machines.allowance import on_nodes
from dashboards.benchmarks.machines.naming import machines_of
from dashboards.benchmarks.series import Point
from dashboards.kit.charts import PALETTE, label

MAX_LEGEND = 44  # characters, which fit a phone
SYMBOLS = ("circle", "square", "diamond", "cross", "x", "star")  # one for each colour of the palette

_OF_A_POINT = ("x", "y", "hovertext", "customdata")


def machine_names(points: Sequence[Point]) -> list[str]:
    """One for each point, and empty where it is not known."""
    placed = on_nodes(points)
    machines = machines_of([point.runner for point in placed], [point.processor for point in placed])
    return [machine.name for machine in machines]


def by_machine(trace: dict[str, Any], names: Sequence[str]) -> list[dict[str, Any]]:
    """The trace's markers, in a trace for each of the most used machines. The rest share the last."""
    uses = Counter(filter(None, names))
    marked = [name for name, _count in uses.most_common(len(SYMBOLS) - 1)]
    rest = "Other machines" if len(uses) > len(marked) else "Machine not known"

    traces = []
    for place, name in enumerate([*marked, ""]):
        own = [index for index, each in enumerate(names) if (each if each in marked else "") == name]
        if own:
            style = place if name else -1
            marker = {"size": 7, "symbol": SYMBOLS[style], "color": PALETTE[style]}
            points = {key: [trace[key][index] for index in own] for key in _OF_A_POINT}
            legend = label(name or rest, MAX_LEGEND)
            traces.append(trace | points | {"name": legend, "mode": "markers", "marker": marker})
    return traces
