"""What a pool has to run its jobs on, for whoever replays them. Times are seconds since the epoch."""

from enum import StrEnum

from msgspec import Struct, convert

from dashboards.queue.models import Fleet
from dashboards.queue.spans import Span


class CapacityKind(StrEnum):
    MACHINES = "machines"  # long-lived ones
    SLOTS = "slots"  # one-job runners, of which only so many run at once
    ELASTIC = "elastic"  # one-job runners, whose wait does not depend on how many run
    UNTOLD = "untold"  # one-job runners, whose jobs show neither


class Member(Struct, frozen=True):
    """A long-lived machine."""

    name: str
    pools: frozenset[str]  # raw names
    joined: float
    left: float | None  # None while it belongs
    outages: list[Span]  # presumed


class Capacity(Struct, frozen=True):
    kind: CapacityKind
    pools: list[str]  # the raw names of all that share it
    slots: int | None  # or the machines that belong now; None if it is elastic or untold
    startup_s: float  # for which a job holds its slot before it starts; 0 on long-lived machines
    replay_agrees: bool  # with the measured waits
    start: float  # of the jobs that it was worked out from
    end: float
    machines: list[Member] = []
    turnover_s: float = 0  # for which a slot stays taken after its job
    peak: int = 0  # the most one-job runners that ran at once


def capacity_of(pool: str, repository_id: int | None = None) -> Capacity | None:
    """By a pool's raw name, as in `Job.pool`. None if it has had too few jobs lately.

    GitHub's own runners have a limit for each account, so name the repository that asks.
    """
    for fleet_id, pools, repository_ids in Fleet.objects.order_by("id").values_list("id", "pools", "repository_ids"):
        if pool in pools and (repository_id is None or repository_id in repository_ids):
            stored = Fleet.objects.filter(pk=fleet_id).values_list("capacity", flat=True).first()
            return convert(stored, Capacity) if stored else None
    return None
