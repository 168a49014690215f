"""How sure a failure rate is."""

import math
from typing import NamedTuple

Z_95 = 1.96  # standard deviations that hold 95% of a normal distribution


class Interval(NamedTuple):
    low: float
    high: float


def interval(failures: int, executions: int) -> Interval:
    """Wilson's 95% interval, which stays honest for few executions and for rates near zero."""
    if not executions:
        return Interval(0.0, 1.0)

    rate = min(1.0, failures / executions)
    correction = Z_95**2 / executions
    centre = rate + correction / 2
    reach = math.sqrt(rate * (1 - rate) * correction + correction**2 / 4)

    low = (centre - reach) / (1 + correction)
    high = (centre + reach) / (1 + correction)
    return Interval(max(0.0, low), min(1.0, high))
