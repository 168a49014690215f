"""What room the pools of a workflow have for more jobs."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Self

from msgspec import structs

from dashboards.paths.changes import Traffic
from dashboards.queue.capacity import Capacity, CapacityKind, capacity_of
from ingest.names import is_hosted


@dataclass(frozen=True)
class Room:
    """A pool that is in none of these is elastic."""

    limits: tuple[Capacity, ...]
    untold: frozenset[str]  # it may have room
    unreplayable: frozenset[str] = frozenset()  # it has a limit, which does not give the real waits
    peaks: Mapping[str, int] = field(default_factory=dict)  # the most jobs at once, of the untold that have had enough

    @classmethod
    def of(cls, repository_id: int, pools: Iterable[str]) -> Self:
        limits: list[Capacity] = []
        untold = set()
        peaks: dict[str, int] = {}
        for pool in sorted(filter(None, pools)):
            if any(pool in limit.pools for limit in limits):
                continue
            capacity = capacity_of(pool, repository_id)
            if capacity and capacity.kind in (CapacityKind.MACHINES, CapacityKind.SLOTS):
                limits.append(capacity)
            elif not (capacity and capacity.kind == CapacityKind.ELASTIC) and not is_hosted(pool, runner=""):
                untold.add(pool)
                peaks |= {pool: capacity.peak} if capacity and capacity.peak else {}
        return cls(tuple(limits), frozenset(untold), peaks=peaks)

    @property
    def pools(self) -> list[str]:
        return sorted(self.untold.union(*(limit.pools for limit in self.limits)))

    @property
    def since(self) -> float:
        """A pool that had another number of slots before cannot be replayed further back."""
        return max((limit.start for limit in self.limits if limit.kind == CapacityKind.SLOTS), default=-math.inf)

    def since_at_least(self, moment: float) -> Self:
        return self._without(
            [limit for limit in self.limits if limit.kind == CapacityKind.SLOTS and limit.start > moment]
        )

    def as_it_is_now(self) -> Self:
        """With the machines that belong now, as if they had all along."""
        return replace(self, limits=tuple(map(_with_todays_machines, self.limits)))

    def from_strictest(self) -> Iterator[Self]:
        """With no limits at all, the replay is what happened."""
        yield self
        yield self._without([limit for limit in self.limits if not limit.replay_agrees])
        yield self._without(self.limits)

    def _without(self, dropped: Iterable[Capacity]) -> Self:
        unreplayable = self.unreplayable.union(*(limit.pools for limit in dropped))
        limits = tuple(limit for limit in self.limits if unreplayable.isdisjoint(limit.pools))
        return replace(self, limits=limits, unreplayable=unreplayable)


def _with_todays_machines(capacity: Capacity) -> Capacity:
    present = [structs.replace(machine, joined=-math.inf) for machine in capacity.machines if machine.left is None]
    served = {pool for machine in present for pool in machine.pools}
    # Without these, the jobs of a pool that has since closed could not be played at all.
    gone = [structs.replace(machine, pools=machine.pools - served) for machine in capacity.machines if machine.left]
    return structs.replace(capacity, machines=[*present, *(machine for machine in gone if machine.pools)])


def at_its_peak(pool: str, traffic: Traffic, peak: int) -> Capacity:
    """As if the most jobs that it was seen to run were all that it can."""
    startup_s = median(task.wait_s for play in traffic.plays for task in play.tasks if task.pool == pool)
    return Capacity(CapacityKind.SLOTS, [pool], slots=peak, startup_s=startup_s, replay_agrees=True, start=0, end=0)
