"""What the jobs of a pool of one-job runners show, in the form of a fleet."""

import math
from collections.abc import Sequence, Set
from datetime import UTC, datetime, timedelta
from statistics import fmean

import msgspec

from dashboards.kit.scope import start_of
from dashboards.queue.advice import HELPS_BELOW, advise
from dashboards.queue.agreement import agrees
from dashboards.queue.capacity import Capacity, CapacityKind
from dashboards.queue.jobs import demands_of, newest_of, picked_up_by_pool
from dashboards.queue.machines import Demand
from dashboards.queue.models import Fleet
from dashboards.queue.replay import mean_in
from dashboards.queue.shapes import FleetRow, PoolAnswer, Replays, Scenario, SlotsScenario
from dashboards.queue.slots import inference
from dashboards.queue.slots.groups import Group
from dashboards.queue.slots.limit import Doubt, Limit
from dashboards.queue.slots.occupancy import Occupancy
from dashboards.queue.slots.replay import replay
from dashboards.queue.slots.wording import explain
from ingest import names
from ingest.models import Job

MAX_JOBS = 20_000  # the newest; every replay takes time in proportion
SIZES = (0.75, 1.25, 1.5)  # as multiples of its slots; tried beside one fewer, one more and two more


class _Trials:
    """The replays of a pool whose slots are known."""

    def __init__(self, demands: Sequence[Demand], limit: Limit, slots: int) -> None:
        sizes = {slots - 1, slots, slots + 1, slots + 2, *(math.ceil(slots * size) for size in SIZES)}
        self.slots = slots
        self._by_slots = {size: replay(demands, limit, size) for size in sorted(sizes - {0})}
        self._always_online = replay(demands, limit._replace(stoppages=()), slots)
        self._without_waste = replay([demand for demand in demands if not demand.wasted], limit, slots)

    def _with(self, slots: int, pools: Set[str]) -> float | None:
        return mean_in(self._by_slots.get(slots, {}), pools)

    def replays_for(self, pools: Set[str]) -> Replays:
        return Replays(
            as_is=Scenario(wait_mean_s=self._with(self.slots, pools)),
            one_more_runner=Scenario(wait_mean_s=self._with(self.slots + 1, pools)),
            one_fewer_runner=Scenario(wait_mean_s=self._with(self.slots - 1, pools)),
            always_online=Scenario(wait_mean_s=mean_in(self._always_online, pools)),
            without_waste=Scenario(wait_mean_s=mean_in(self._without_waste, pools)),
        )

    def other_sizes(self, pools: Set[str]) -> list[SlotsScenario]:
        others = [slots for slots in self._by_slots if slots != self.slots]
        return [SlotsScenario(slots=slots, wait_mean_s=self._with(slots, pools)) for slots in others]

    def smallest_help(self, pools: Set[str]) -> dict[str, float | None]:
        """The fewest further slots that are worth adding, in words, and the wait with them."""
        present_s = self._with(self.slots, pools) or 0
        for size in self.other_sizes(pools):
            more = size.slots - self.slots
            if more > 0 and (size.wait_mean_s or 0) < HELPS_BELOW * present_s:
                return {"One more slot" if more == 1 else f"{more:,} more slots": size.wait_mean_s}
        return {}


def study(group: Group) -> Fleet | None:
    """None if its jobs have been pruned."""
    jobs = Job.objects.filter(
        pool__in=group.pools,
        repository_id__in=group.repository_ids,
        created_at__gte=start_of(group.first_day),
        created_at__lt=start_of(group.last_day + timedelta(days=1)),
    )
    demands = demands_of(newest_of(jobs, MAX_JOBS))
    if not any(demand.runner for demand in demands):
        return None

    if not any(names.is_hosted(demand.pool, demand.runner) for demand in demands if demand.runner):
        group = group._replace(account="")  # a team's own runners, under GitHub's labels

    pool = Occupancy(demands)
    limit = inference.given(pool, group.slots) if group.slots else inference.infer(pool)
    summary = summarise(group, pool, limit)
    capacity = Capacity(
        kind=limit.kind,
        pools=group.pools,
        slots=limit.slots,
        startup_s=limit.startup_s,
        replay_agrees=summary.replay_agrees,
        start=summary.start.timestamp(),
        end=summary.end.timestamp(),
        turnover_s=limit.turnover_s,
        peak=limit.peak,
    )
    return Fleet(
        id=group.id,
        repository_ids=group.repository_ids,
        pools=group.pools,
        summary=summary.model_dump(mode="json"),
        timeline={},
        capacity=msgspec.to_builtins(capacity),
        is_shared=limit.kind == CapacityKind.SLOTS,
    )


def summarise(group: Group, pool: Occupancy, limit: Limit) -> FleetRow:
    demands = [demand for demand in pool.demands if demand.created >= limit.since]
    picked_up = [demand for demand in demands if demand.runner]
    start = min(demand.created for demand in demands)
    end = max(demand.wait_ended + (demand.duration or 0) for demand in picked_up)
    busy_s = sum(demand.duration or 0 for demand in picked_up)

    trials = _Trials(demands, limit, limit.slots) if limit.slots else None
    is_sound = trials is None or inference.reproduces_the_waits(pool, limit)
    whole = _answer("", picked_up, limit, trials, is_sound)
    was_ever_short = limit.kind == CapacityKind.SLOTS or limit.doubt in (Doubt.STOPPED, Doubt.NO_FIXED_LIMIT)

    return FleetRow(
        id=group.id,
        kind=limit.kind,
        runners=[],
        pools=group.pools,
        slots=limit.slots,
        slots_at_least=None if was_ever_short else limit.peak,
        startup_s=None if limit.hold else limit.startup_s,
        explanation=explain(group, limit),
        start=datetime.fromtimestamp(start, UTC),
        end=datetime.fromtimestamp(end, UTC),
        jobs=whole.jobs,
        wait_mean_s=whole.wait_mean_s,
        utilisation=busy_s / (limit.slots * max(1, end - start)) if limit.slots and is_sound else None,
        unavailable_share=None,
        replay=whole.replay,
        replay_agrees=whole.replay_agrees,
        advice=whole.advice,
        machines=[],
        collisions=[],
        by_pool=[_answer(name, own, limit, trials, is_sound) for name, own in picked_up_by_pool(demands).items()],
        by_slots=trials.other_sizes(set(group.pools)) if trials else [],
    )


def _answer(name: str, picked_up: Sequence[Demand], limit: Limit, trials: _Trials | None, is_sound: bool) -> PoolAnswer:
    pools = {demand.pool for demand in picked_up}
    measured_s = fmean(demand.wait for demand in picked_up)
    replays = trials.replays_for(pools) if trials else _without_slots(limit)
    is_trusted = is_sound and agrees(replays.as_is.wait_mean_s, measured_s)
    # The replay lets a held job take up a slot, which one that awaits approval does not.
    was_never_full = limit.hold is not None and limit.peak < (limit.slots or 0)
    more_slots = trials.smallest_help(pools) if trials and not was_never_full else {}
    return PoolAnswer(
        pool=name,
        jobs=len(picked_up),
        wait_mean_s=round(measured_s, 1),
        runners=[],
        unavailable_share=None,
        replay=replays,
        replay_agrees=is_trusted,
        advice=advise(replays, measured_s, more_slots) if trials and is_trusted else "",
    )


def _without_slots(limit: Limit) -> Replays:
    """Where a pool is never full, its jobs wait for their runner to start, and for nothing that a change would mend."""
    is_never_full = limit.kind == CapacityKind.ELASTIC or limit.doubt == Doubt.NEVER_FULL
    same = Scenario(wait_mean_s=limit.startup_s if is_never_full else None)
    unknown = Scenario(wait_mean_s=None)
    return Replays(as_is=same, one_more_runner=same, one_fewer_runner=unknown, always_online=same, without_waste=same)
