"""Advice is for a workflow as it is now, so the runs from before a long job came or went say nothing."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from dashboards.paths.plays import Play

LONG_SHARE = 0.25  # of a run's time
CHANCE = 0.02  # below which a job's absence is no accident of which files a change touched
LEAST_RUNS = 3  # on each side


def since_last_reshaped(plays: Sequence[Play]) -> list[Play]:
    """`plays` are oldest first."""
    places: dict[tuple[str, int], list[int]] = defaultdict(list)  # by the job's name and its number of shards
    shares: dict[tuple[str, int], list[float]] = defaultdict(list)
    for place, play in enumerate(plays):
        legs = defaultdict(list)
        for task in play.tasks:
            legs[task.name, task.leg].append(task.run_s)
        longest = {(name, len(shards)): max(shards) for (name, _leg), shards in legs.items()}
        for form, run_s in longest.items():
            places[form].append(place)
            shares[form].append(run_s / max(1, play.measured_s))

    first = 0
    for form, seen in places.items():
        if len(seen) >= LEAST_RUNS and median(shares[form]) >= LONG_SHARE:
            first = max(first, _came_at(seen), _went_at(seen, len(plays)))
    return list(plays[first:])


def _came_at(seen: Sequence[int]) -> int:
    return seen[0] if _is_no_accident(seen, missed=seen[0]) else 0


def _went_at(seen: Sequence[int], runs: int) -> int:
    return seen[-1] + 1 if _is_no_accident(seen, missed=runs - 1 - seen[-1]) else 0


def _is_no_accident(seen: Sequence[int], missed: int) -> bool:
    """By Laplace's rule, from how often it was left out between its first run and its last."""
    span = seen[-1] - seen[0] + 1
    left_out = (span - len(seen) + 1) / (span + 2)
    return missed >= LEAST_RUNS and left_out**missed < CHANCE
