"""Replaying a fleet with each change that a team could make, and saying which would help."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from dashboards.kit import words
from dashboards.queue.machines import Demand, Machine
from dashboards.queue.replay import mean_wait
from dashboards.queue.shapes import Replays, Scenario
from dashboards.queue.spans import total

MAX_ALTERNATIVES = 4  # machines to try copying, and to try removing; each is a whole replay

# A replay of the fleet as it is must come this near the measured wait, or the other replays are not to be trusted.
AGREES_WITHIN = 0.25
AGREES_WITHIN_S = 60  # for short waits, of which a share is less than a runner's handover

# Less than this is not worth a team's effort.
WORTH_ADVICE_S = 300  # of mean wait
HELPS_BELOW = 0.85  # of the present wait
MAX_SUGGESTIONS = 2


class _Suggestion(NamedTuple):
    """The most helpful sorts first."""

    wait_mean_s: float
    action: str


def replay_scenarios(demands: Sequence[Demand], machines: Sequence[Machine]) -> Replays:
    least_busy_first = sorted(machines, key=lambda machine: -total(machine.busy))[::-1]
    always_online = [replace(machine, unavailable=[]) for machine in machines]
    useful = [demand for demand in demands if not demand.wasted]

    return Replays(
        as_is=Scenario(wait_mean_s=mean_wait(demands, machines)),
        one_more_runner=_with_one_more(demands, machines, _worth_copying(demands, least_busy_first)),
        one_fewer_runner=_with_one_fewer(demands, machines, least_busy_first),
        always_online=Scenario(wait_mean_s=mean_wait(demands, always_online)),
        without_waste=Scenario(wait_mean_s=mean_wait(useful, machines)),
    )


def _worth_copying(demands: Sequence[Demand], least_busy_first: Sequence[Machine]) -> list[Machine]:
    """The busiest machine for each set of pools. Those whose pools waited longest come first."""
    waited_by_pool: dict[str, float] = defaultdict(float)
    for demand in demands:
        waited_by_pool[demand.pool] += demand.wait

    def waited_for(machine: Machine) -> float:
        return sum(waited_by_pool[pool] for pool in sorted(machine.pools))

    busiest_by_pools = {machine.pools: machine for machine in least_busy_first}
    return sorted(busiest_by_pools.values(), key=waited_for, reverse=True)


def _with_one_more(demands: Sequence[Demand], machines: Sequence[Machine], candidates: Sequence[Machine]) -> Scenario:
    scenarios = []
    for copied in candidates[:MAX_ALTERNATIVES]:
        larger = [*machines, Machine("", copied.pools)]
        scenarios.append(Scenario(wait_mean_s=mean_wait(demands, larger), runner=copied.name))
    return min(scenarios, key=_shortest_wait_first)


def _with_one_fewer(demands: Sequence[Demand], machines: Sequence[Machine], candidates: Sequence[Machine]) -> Scenario:
    scenarios = []
    for removed in candidates[:MAX_ALTERNATIVES]:
        smaller = [machine for machine in machines if machine is not removed]
        scenarios.append(Scenario(wait_mean_s=mean_wait(demands, smaller), runner=removed.name))
    return min(scenarios, key=_shortest_wait_first)


def _shortest_wait_first(scenario: Scenario) -> tuple[bool, float]:
    return scenario.wait_mean_s is None, scenario.wait_mean_s or 0


def agrees(replays: Replays, measured_s: float) -> bool:
    replayed_s = replays.as_is.wait_mean_s
    if replayed_s is None:
        return False
    return abs(replayed_s - measured_s) <= max(AGREES_WITHIN_S, AGREES_WITHIN * measured_s)


def advise(replays: Replays, measured_s: float) -> str:
    """Empty if there is nothing to advise, or if the replays cannot be trusted."""
    present_s = replays.as_is.wait_mean_s
    if present_s is None or measured_s < WORTH_ADVICE_S or not agrees(replays, measured_s):
        return ""

    scenarios = {
        "Keeping the machines online": replays.always_online,
        "Removing hangs, re-runs and superseded work": replays.without_waste,
        f"One more machine like {replays.one_more_runner.runner}": replays.one_more_runner,
    }
    suggestions = []
    for action, scenario in scenarios.items():
        if scenario.wait_mean_s is not None and scenario.wait_mean_s < HELPS_BELOW * present_s:
            suggestions.append(_Suggestion(scenario.wait_mean_s, action))

    present = words.duration(present_s)
    sentences = []
    for suggestion in sorted(suggestions)[:MAX_SUGGESTIONS]:
        shorter = words.duration(suggestion.wait_mean_s)
        sentences.append(f"{suggestion.action} would cut the mean wait from {present} to {shorter}.")
    return " ".join(sentences)
