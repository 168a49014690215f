"""Scoring a detector on real benchmark histories, where nobody knows which changes are true."""

from collections.abc import Callable
from itertools import pairwise
from statistics import median
from typing import NamedTuple

# From many series to the changes of each, so that a peer's process starts only once.
Detector = Callable[[list[list[float]]], list[list[int]]]

FIRST_NIGHT = 10
HINDSIGHT = 20  # nights after which an alert must still be a change
SAME_CHANGE = 3  # nights by which a change may move

NIGHTS_BEFORE_STEP = 30
NIGHTS_AFTER_STEP = 3
STEP_SPREADS = 8
LEAST_STEP = 0.1
PLANT_EVERY = 5  # nights


class RealScore(NamedTuple):
    nights: int
    alerts: int
    withdrawn: int
    steps: int
    caught: int

    def __str__(self) -> str:
        rate = 1000 * self.withdrawn / max(self.nights, 1)
        share = self.caught / max(self.steps, 1)
        return (
            f"{self.withdrawn} of {self.alerts} alerts withdrawn, {rate:.1f} in 1,000 of {self.nights} nights; "
            f"{share:.0%} of {self.steps} planted steps alerted by the third night"
        )


def real_score(detector: Detector, histories: list[list[float]]) -> RealScore:
    stood = [verdict for values in histories for verdict in _alerts_that_stood(detector, values)]
    planted = [stretch for values in histories for stretch in _with_steps(values)]
    return RealScore(
        nights=sum(len(_judged_nights(values)) for values in histories),
        alerts=len(stood),
        withdrawn=stood.count(False),
        steps=len(planted),
        caught=sum(_is_among(NIGHTS_BEFORE_STEP, changes) for changes in detector(planted)),
    )


def _judged_nights(values: list[float]) -> range:
    return range(FIRST_NIGHT, len(values) - HINDSIGHT + 1)


def _is_among(change: int, changes: list[int]) -> bool:
    return any(abs(change - other) <= SAME_CHANGE for other in changes)


def _alerts_that_stood(detector: Detector, values: list[float]) -> list[bool]:
    nights = range(FIRST_NIGHT, len(values) + 1)
    reported = dict(zip(nights, detector([values[:night] for night in nights]), strict=True))

    stood: dict[int, bool] = {}
    for night in _judged_nights(values):
        for change in reported[night]:
            if not _is_among(change, list(stood)):
                stood[change] = _is_among(change, reported[night + HINDSIGHT])
    return list(stood.values())


def _with_steps(values: list[float]) -> list[list[float]]:
    length = NIGHTS_BEFORE_STEP + NIGHTS_AFTER_STEP
    stretches = []
    for start in range(0, len(values) - length + 1, PLANT_EVERY):
        stretch = values[start : start + length]
        moves = [abs(later - earlier) for earlier, later in pairwise(stretch)]
        spread = 1.05 * median(moves) / median(stretch)  # the standard deviation, if the noise is normal
        factor = 1 + max(LEAST_STEP, STEP_SPREADS * spread)
        stepped = [value * factor for value in stretch[NIGHTS_BEFORE_STEP:]]
        stretches.append(stretch[:NIGHTS_BEFORE_STEP] + stepped)
    return stretches
