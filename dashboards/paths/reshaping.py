"""Advice is for a workflow as it is now, so the runs from before it last changed much say nothing."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from statistics import quantiles
from typing import NamedTuple

from dashboards.paths.plays import Play

LONG_SHARE = 0.25  # of a run's time
NOTABLE_SHARE = 0.08  # for a job that a long one needs
CHANCE = 0.02  # below which an absence is no accident of which files a change touched
LEAST_RUNS = 3  # on each side

# A long job's time has changed if so many runs in a row lie so far beyond nearly all before them.
RUNS_AT_NEW_LEVEL = 5
BEYOND = 1.25


class _Trait(NamedTuple):
    """A long job, with its number of shards or with one that it needs."""

    name: str
    shards: int = 0
    needs: str = ""


class _Sighting(NamedTuple):
    place: int  # of the run
    run_s: float


def since_last_reshaped(plays: Sequence[Play]) -> list[Play]:
    """`plays` are oldest first."""
    long = _jobs_taking(LONG_SHARE, plays)
    notable = _jobs_taking(NOTABLE_SHARE, plays)

    sightings: dict[_Trait, list[_Sighting]] = defaultdict(list)
    for place, play in enumerate(plays):
        for trait, run_s in dict(_traits(play, long, notable)).items():
            sightings[trait].append(_Sighting(place, run_s))

    first = 0
    for seen in sightings.values():
        if len(seen) >= LEAST_RUNS:
            places = [each.place for each in seen]
            first = max(first, _came_at(places), _went_at(places, len(plays)), _new_level_at(seen))
    return list(plays[first:])


def _jobs_taking(share: float, plays: Sequence[Play]) -> set[str]:
    """In a quarter of their runs or more. It is told once for all runs, or a spell of long waits would be a change."""
    verdicts = defaultdict(list)
    for play in plays:
        for task in play.tasks:
            verdicts[task.name].append(task.run_s >= share * play.measured_s)
    return {name for name, did in verdicts.items() if sum(did) >= len(did) / 4}


def _traits(play: Play, long: Set[str], notable: Set[str]) -> Iterator[tuple[_Trait, float]]:
    """Each with its job's time."""
    names = {task.job_id: task.name for task in play.tasks}
    legs = defaultdict(list)
    for gate in play.gates:
        needed = {names[job_id] for job_id in gate.needs} & notable
        for task in gate.tasks:
            if task.name in long:
                legs[task.name, task.leg].append(task.run_s)
                yield from ((_Trait(task.name, needs=other), task.run_s) for other in needed)

    for (name, _leg), shards in legs.items():
        yield _Trait(name, len(shards)), max(shards)


def _came_at(seen: Sequence[int]) -> int:
    return seen[0] if _is_no_accident(seen, missed=seen[0]) else 0


def _went_at(seen: Sequence[int], runs: int) -> int:
    return seen[-1] + 1 if _is_no_accident(seen, missed=runs - 1 - seen[-1]) else 0


def _is_no_accident(seen: Sequence[int], missed: int) -> bool:
    """By Laplace's rule, from how often it was left out between its first run and its last."""
    span = seen[-1] - seen[0] + 1
    left_out = (span - len(seen) + 1) / (span + 2)
    return missed >= LEAST_RUNS and left_out**missed < CHANCE


def _new_level_at(seen: Sequence[_Sighting]) -> int:
    seconds = [each.run_s for each in seen]
    for cut in range(LEAST_RUNS, len(seen) - RUNS_AT_NEW_LEVEL + 1):
        low, *_middle, high = quantiles(seconds[:cut], n=10, method="inclusive")
        if BEYOND * max(seconds[cut:]) < low or min(seconds[cut:]) > BEYOND * high:
            return max(seen[cut].place, _new_level_at(seen[cut:]))
    return 0
