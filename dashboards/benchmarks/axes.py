"""The ranges of a series' chart. Left to itself, Plotly marks microseconds, and lets one spike flatten all the rest."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from dashboards.kit import words
from dashboards.kit.charts import DAY_MS, local

MAX_DRAWN = 1e150  # a range around anything larger could overflow
LEAST_SPAN = 0.05  # of the values' size, so that noise of a fraction of a percent looks flat
MARGIN = 0.06  # of the span, at each end
LOGARITHMIC_FROM = 50  # times, between the least and the greatest
POINTS_AN_OUTLIER = 20  # at each end, one in so many may be left off the scale
FEWEST_FOR_OUTLIERS = 8  # points; among fewer, none is the odd one out
OUTLIER_SPANS = 3  # beyond the rest
MOST_TICKS = 8

LEAST_TIME_MARGIN = timedelta(seconds=5)  # with less, the ticks would be fractions of a second
TIME_MARGIN = 0.025
MINUTE_MS = 60_000

_TIME_FORMATS = [
    {"dtickrange": [None, MINUTE_MS - 1], "value": "%H:%M:%S\n%-d %b %Y"},
    {"dtickrange": [MINUTE_MS, DAY_MS - 1], "value": "%H:%M\n%-d %b %Y"},
    {"dtickrange": [DAY_MS, 27 * DAY_MS], "value": "%-d %b\n%Y"},
    {"dtickrange": [27 * DAY_MS, None], "value": "%b\n%Y"},
]


class ValueRange(NamedTuple):
    """Of the values that are on the scale, before its margins."""

    low: float
    high: float
    is_logarithmic: bool = False

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high

    def nearest(self, value: float) -> float:
        return min(max(value, self.low), self.high)


def value_range(lines: Sequence[Sequence[float]], levels: Sequence[float] = ()) -> ValueRange | None:
    """It holds every level, and every line but for a few points that lie very far out."""
    drawable = [sorted(value for value in line if abs(value) < MAX_DRAWN) for line in lines]
    values = [value for line in drawable for value in line]
    if not values:
        return None

    usual = [*levels, *(value for line in drawable for value in _without_ends(line))]
    low = min(usual)
    high = max(usual)
    if low > 0 and high >= LOGARITHMIC_FROM * low:
        positive = [value for value in (*values, *levels) if value > 0]
        return ValueRange(min(positive), max(positive), is_logarithmic=True)

    # Where it is nearly always zero, whatever is not is the news.
    reach = OUTLIER_SPANS * max(high - low, LEAST_SPAN * max(abs(low), abs(high))) or math.inf
    near = [value for value in (*values, *levels) if low - reach <= value <= high + reach]
    return _widened(min(near), max(near))


def _without_ends(in_order: Sequence[float]) -> Sequence[float]:
    if len(in_order) < FEWEST_FOR_OUTLIERS:
        return in_order
    ends = max(1, len(in_order) // POINTS_AN_OUTLIER)
    return in_order[ends:-ends]


def _widened(low: float, high: float) -> ValueRange:
    if low == high == 0:
        return ValueRange(0, 1)
    lacking = max(0, LEAST_SPAN * max(abs(low), abs(high)) - (high - low))
    return ValueRange(low - lacking / 2, high + lacking / 2)


def value_axis(shown: ValueRange, scale: float, unit: str) -> dict[str, object]:
    """`scale` is the size of the chart's unit, in the series' own."""
    low = shown.low / scale
    high = shown.high / scale
    if not shown.is_logarithmic:
        return {"range": _with_margins(low, high), "exponentformat": "SI", "minexponent": 5, "separatethousands": True}

    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    multiples = (1, 3) if len(powers) <= MOST_TICKS / 2 else (1,)
    step = math.ceil(len(powers) / MOST_TICKS)
    ticks = [multiple * 10.0**power for power in powers[::step] for multiple in multiples]
    return {
        "type": "log",
        "range": _with_margins(math.log10(low), math.log10(high)),
        "tickvals": ticks,
        "ticktext": [words.quantity(float(f"{tick * scale:.3g}"), unit) for tick in ticks],
    }


def _with_margins(low: float, high: float) -> list[float]:
    margin = MARGIN * (high - low)
    return [low - margin, high + margin]


def time_axis(times: Sequence[datetime]) -> dict[str, object]:
    first = min(times)
    last = max(times)
    margin = max(LEAST_TIME_MARGIN, TIME_MARGIN * (last - first))
    xaxis: dict[str, object] = {"type": "date", "range": [local(first - margin), local(last + margin)], "tickangle": 0}
    if local(first) == local(last):
        return xaxis | {"tickvals": [local(first)], "ticktext": [words.moment(first)]}
    return xaxis | {"tickformatstops": _TIME_FORMATS}
