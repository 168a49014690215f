"""Replaying a fleet with each change that a team could make, and saying which would help."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from dashboards.kit import words
from dashboards.queue.machines import Demand, Machine
from dashboards.queue.replay import WaitsByPool, mean_in, replay
from dashboards.queue.shapes import Replays, Scenario
from dashboards.queue.spans import total

MAX_ALTERNATIVES = 4  # machines to try copying, and to try removing; each is a whole replay
MAX_COPIES = 8  # with those that are tried so that every pool has one

# Less than this is not worth a team's effort.
WORTH_ADVICE_S = 300  # of mean wait
HELPS_BELOW = 0.85  # of the present wait
MAX_SUGGESTIONS = 2


class _Suggestion(NamedTuple):
    """The most helpful sorts first."""

    wait_mean_s: float
    action: str


class _Trial(NamedTuple):
    machine: Machine  # that is copied or removed
    waits: WaitsByPool


class Trials:
    """Each change is replayed once, for the whole fleet. Any of its pools can then be asked how it fared."""

    def __init__(self, demands: Sequence[Demand], machines: Sequence[Machine]) -> None:
        members = [machine for machine in machines if machine.belongs]
        least_busy_first = sorted(members, key=lambda machine: -total(machine.busy))[::-1]

        self._as_is = replay(demands, machines)
        self._always_online = replay(demands, [replace(machine, unavailable=[]) for machine in machines])
        self._without_waste = replay([demand for demand in demands if not demand.wasted], machines)

        self._larger = []
        for copied in _worth_copying(demands, least_busy_first):
            self._larger.append(_Trial(copied, replay(demands, [*machines, Machine("", copied.pools)])))

        self._smaller = []
        for removed in least_busy_first[:MAX_ALTERNATIVES]:
            others = [machine for machine in machines if machine is not removed]
            self._smaller.append(_Trial(removed, replay(demands, others)))

    def replays_for(self, pools: Set[str]) -> Replays:
        return Replays(
            as_is=Scenario(wait_mean_s=mean_in(self._as_is, pools)),
            one_more_runner=_best(self._larger, pools),
            one_fewer_runner=_best(self._smaller, pools),
            always_online=Scenario(wait_mean_s=mean_in(self._always_online, pools)),
            without_waste=Scenario(wait_mean_s=mean_in(self._without_waste, pools)),
        )


def _worth_copying(demands: Sequence[Demand], least_busy_first: Sequence[Machine]) -> list[Machine]:
    """The busiest machine for each set of pools: those whose pools waited longest, then one for each pool left out."""
    waited_by_pool: dict[str, float] = defaultdict(float)
    for demand in demands:
        waited_by_pool[demand.pool] += demand.wait

    def waited_for(machine: Machine) -> float:
        return sum(waited_by_pool[pool] for pool in sorted(machine.pools))

    busiest_by_pools = {machine.pools: machine for machine in least_busy_first}
    candidates = sorted(busiest_by_pools.values(), key=waited_for, reverse=True)

    chosen = candidates[:MAX_ALTERNATIVES]
    for pool in sorted(waited_by_pool, key=lambda pool: (-waited_by_pool[pool], pool)):
        if not any(pool in machine.pools for machine in chosen):
            chosen += [machine for machine in candidates if pool in machine.pools][:1]
    return chosen[:MAX_COPIES]


def _best(trials: Sequence[_Trial], pools: Set[str]) -> Scenario:
    """Among the machines that take these pools' jobs."""
    scenarios = []
    for trial in trials:
        if trial.machine.pools & pools:
            scenarios.append(Scenario(wait_mean_s=mean_in(trial.waits, pools), runner=trial.machine.name))
    return min(scenarios, key=_shortest_wait_first, default=Scenario(wait_mean_s=None))


def _shortest_wait_first(scenario: Scenario) -> tuple[bool, float]:
    return scenario.wait_mean_s is None, scenario.wait_mean_s or 0


def advise_on_machines(replays: Replays, measured_s: float) -> str:
    actions = {
        "Keeping the machines online": replays.always_online.wait_mean_s,
        f"One more machine like {replays.one_more_runner.runner}": replays.one_more_runner.wait_mean_s,
    }
    return advise(replays, measured_s, actions)


def advise(replays: Replays, measured_s: float, waits_by_action: Mapping[str, float | None]) -> str:
    """Empty if there is nothing to advise. Only for replays that agree with the measured wait."""
    present_s = replays.as_is.wait_mean_s
    if present_s is None or measured_s < WORTH_ADVICE_S:
        return ""

    actions = {**waits_by_action, "Removing hangs, re-runs and superseded work": replays.without_waste.wait_mean_s}
    suggestions = []
    for action, wait_mean_s in actions.items():
        if wait_mean_s is not None and wait_mean_s < HELPS_BELOW * present_s:
            suggestions.append(_Suggestion(wait_mean_s, action))

    present = words.duration(present_s)
    sentences = []
    for suggestion in sorted(suggestions)[:MAX_SUGGESTIONS]:
        shorter = words.duration(suggestion.wait_mean_s)
        sentences.append(f"{suggestion.action} would cut the mean wait from {present} to {shorter}.")
    return " ".join(sentences)
