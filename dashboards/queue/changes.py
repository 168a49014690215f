"""When a fleet last gained or lost machines. Earlier waits say little about the fleet that there is now."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from dashboards.kit import words
from dashboards.queue.advice import WORTH_ADVICE_S
from dashboards.queue.machines import Demand, Machine
from dashboards.queue.membership import MIN_MISSED_JOBS, SHORT_LIFE

DAY_S = 86400
MATTERS_ABOVE = 0.1  # of a pool's machines; a large fleet is always gaining or losing one


class _Move(NamedTuple):
    at: float
    machine: Machine


class Change(NamedTuple):
    at: float  # the last time
    joined: list[str]  # in all the fleet's days
    left: list[str]

    @property
    def sentence(self) -> str:
        moves = [(self.joined, "joined"), (self.left, "left")]
        told = "; ".join(f"{words.listing(names)} {verb}" for names, verb in moves if names)
        return f"The fleet has changed: {told}."


def last_change(demands: Sequence[Demand], machines: Sequence[Machine]) -> Change | None:
    picked_up = sorted((demand for demand in demands if demand.runner), key=lambda demand: demand.wait_ended)
    lasting = [machine for machine in machines if machine.left - machine.joined >= SHORT_LIFE.total_seconds()]
    arrivals = [_Move(machine.joined, machine) for machine in lasting if _is_new(machine, picked_up)]
    departures = [_Move(machine.left, machine) for machine in lasting if not machine.belongs]

    at = _newest_that_matters([*arrivals, *departures], machines)
    if at is None:
        return None
    return Change(
        at=at,
        joined=[move.machine.name for move in arrivals],
        left=[move.machine.name for move in departures],
    )


def _is_new(machine: Machine, picked_up: Sequence[Demand]) -> bool:
    """Every machine has a first job. It was missing before that only if there was work for it."""
    if machine.joined - picked_up[0].created < DAY_S:
        return False

    missed = 0
    for job in picked_up:
        if job.wait_ended >= machine.joined:
            break
        if job.pool in machine.pools:
            missed += 1
            if missed >= MIN_MISSED_JOBS or job.wait >= WORTH_ADVICE_S:
                return True
    return False


def _newest_that_matters(moves: Sequence[_Move], machines: Sequence[Machine]) -> float | None:
    """Small moves add up."""
    sizes = Counter(pool for machine in machines if machine.belongs for pool in machine.pools)
    moved: Counter[str] = Counter()
    for move in sorted(moves, key=lambda move: -move.at):
        moved.update(move.machine.pools)
        if any(moved[pool] > MATTERS_ABOVE * sizes[pool] for pool in move.machine.pools):
            return move.at
    return None


def demands_since(change: Change, demands: Sequence[Demand]) -> list[Demand]:
    """From when the queue that the earlier fleet left behind was gone."""
    earlier = (demand.wait_ended for demand in demands if demand.runner and demand.created < change.at)
    start = max(change.at, max(earlier, default=-math.inf))
    return [demand for demand in demands if demand.created >= start]
