"""Sets of time, as sorted lists of spans that do not overlap."""

from collections.abc import Iterable, Sequence

# A start and an end, in seconds since the epoch. A plain pair, because a fleet's analysis makes a great many.
Span = tuple[float, float]


def union(spans: Iterable[Span]) -> list[Span]:
    """The spans may be in any order. Those that touch are joined, and empty ones dropped."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged:
            last_start, last_end = merged[-1]
            if start <= last_end:
                merged[-1] = (last_start, max(end, last_end))
                continue

        if end > start:
            merged.append((start, end))
    return merged


def minus(spans: Sequence[Span], holes: Sequence[Span]) -> list[Span]:
    remaining = []
    first_hole = 0  # those before it end before any span that is still to come

    for start, end in spans:
        for index in range(first_hole, len(holes)):
            hole_start, hole_end = holes[index]
            if hole_start >= end:
                break

            if hole_start > start:
                remaining.append((start, hole_start))
            start = max(start, hole_end)
            first_hole = index

        if start < end:
            remaining.append((start, end))
    return remaining


def ends_of(spans: Iterable[Span]) -> list[float]:
    """For finding a moment among the spans by bisection."""
    return [end for _, end in spans]


def total(spans: Iterable[Span]) -> float:
    return sum(end - start for start, end in spans)
