"""Numbers, their units, and which way is better."""

import math
from functools import lru_cache

from ingest.parsers.conversions import CACHED_NAMES, conversion
from ingest.parsers.patterns import Pattern
from ingest.parsers.quantities import BETTER, kind_of, stated_in
from ingest.parsers.types import Better, Metric

VALUE = "value"  # the name of a metric that has no other

_JMH_PROFILER = Pattern(r":·?(gc\..+)")  # its figures are rows of the same `Score` column


def number(value: object) -> float | None:
    """A number, or text that is one. NaN and infinity count: a loss that turns NaN is news."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    try:
        return float(value)
    except ValueError:
        return None
    except OverflowError:
        return math.inf


@lru_cache(maxsize=CACHED_NAMES)
def direction(name: str, unit: str) -> Better | None:
    return stated_in(f"{name} {unit}") or BETTER.get(kind_of(name, unit))


def telling_name(benchmark: str, metric: str) -> str:
    """The one that says what was measured."""
    if metric == "score" and (profiled := _JMH_PROFILER.search(benchmark)):
        return profiled[1]
    return benchmark if metric == VALUE else metric


def normalise(metric: Metric) -> None:
    """Into the standard unit, and with a direction if the file gave none."""
    unit, factor = conversion(metric.metric, metric.unit)

    metric.value *= factor
    if metric.baseline is not None:
        metric.baseline *= factor
    metric.unit = unit
    if not metric.better:
        metric.better = direction(telling_name(metric.benchmark, metric.metric), unit)
        metric.is_better_inferred = True
