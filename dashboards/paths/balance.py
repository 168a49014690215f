"""Dealing tests to parts that take equally long."""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(order=True)
class Part:
    seconds: float
    number: int  # from 1
    tests: list[str] = field(default_factory=list, compare=False)  # longest first


def balanced(seconds_by_test: Mapping[str, float], count: int) -> list[Part]:
    """Each test, longest first, goes to the part that has least. So does pytest-split's `least_duration`."""
    parts = [Part(0, number) for number in range(1, count + 1)]
    for test in sorted(seconds_by_test, key=lambda test: (-seconds_by_test[test], test)):
        least = heapq.heappop(parts)
        least.seconds += seconds_by_test[test]
        least.tests.append(test)
        heapq.heappush(parts, least)
    return sorted(parts, key=lambda part: part.number)
