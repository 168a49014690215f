"""What limits a pool of one-job runners, as far as its waits show it.

A pool has N slots if no more than N jobs run at once, and jobs wait long only while N do. That holds in whatever order
they are served. Anything else that makes jobs wait leaves waits that no N explains.
"""

import math
from typing import NamedTuple

import numpy as np

from dashboards.queue.agreement import agrees
from dashboards.queue.capacity import CapacityKind
from dashboards.queue.slots.limit import Doubt, Hold, Limit
from dashboards.queue.slots.occupancy import Mask, Occupancy, Seconds
from dashboards.queue.slots.replay import mean_wait
from dashboards.queue.spans import Span, union

DAY_S = 86400

# A wait is long once it is well beyond the start-up delay.
LONG_TIMES_STARTUP = 2
LONG_AFTER_S = 60
SLOWEST_START_S = 900  # beyond the usual one; time enough for a cluster to add a node

# A delay is no runner's start if it is longer than that on average, or if it is spread widely.
USUAL_PERCENTILES = (10, 90)
WIDEST_START_S = 600  # between those; a cold start beside a warm one

# What it takes to name a limit.
MIN_EXPLAINED = 0.8  # of the long waiting, that passed while the pool was full
MIN_EXPLAINED_LATELY = 0.5  # of the newest of it, or the limit may have been lowered
NEWEST_SHARE = 0.15
MIN_HELD_RUNS = 5  # that waited behind other runs; within one run, `max-parallel` looks the same
MAX_OVER_LIMIT = 0.01  # starts beyond it, for each one that filled the pool
MAX_BELOW_PEAK = 2
RECENT_DAYS = (14, 7, 4)  # to try alone, in case the limit changed
MAX_WAITERS_EXAMINED = 500

# What it takes to call a pool elastic.
MIN_ELASTIC_PEAK = 4
CROWDED_SHARES = (0.25, 0.05)  # of the jobs, those with most ahead of them
MIN_CROWDED_JOBS = 10
CROWDED_TIMES = 1.5  # the mean wait of the others
CROWDED_AFTER_S = 30
CHANCE_ERRORS = 2  # standard errors
MAX_STUCK_SHARE = 0.02  # of the jobs, that no start-up explains
MAX_STUCK_MEAN_S = 60


class _LongWaits(NamedTuple):
    """Each without its last part, in which its runner may have been starting."""

    jobs: Mask
    seconds: Seconds  # for every job; 0 for the others
    while_full: Seconds

    @property
    def explained(self) -> float:
        return float(self.while_full.sum() / self.seconds.sum()) if self.jobs.any() else 0.0


def given(pool: Occupancy, slots: int, since: float = 0) -> Limit:
    """With the delays that follow from so many slots."""
    peak = pool.peak(since)
    # Beyond its peak, a job may have queued for all that the settings say.
    delays = _delays(pool, min(slots, peak), since)
    startup_s = _mean_s(delays)
    return Limit(
        kind=CapacityKind.SLOTS,
        startup_s=startup_s,
        peak=peak,
        slots=slots,
        turnover_s=max(0, _handover_s(pool, slots, since) - startup_s),
        since=since,
        stoppages=_stoppages(pool, slots, startup_s),
        hold=_hold(delays),
        queued_below_slots=peak < slots and _queued_behind_others(pool, startup_s),
    )


def _queued_behind_others(pool: Occupancy, startup_s: float) -> bool:
    """Enough to show in the mean wait, and not in an outage."""
    waits = _long_waits(pool, 1, startup_s)
    return bool(waits.while_full.mean() > MAX_STUCK_MEAN_S)


def reproduces_the_waits(pool: Occupancy, limit: Limit) -> bool:
    """Also without its stoppages, which could make any number of slots fit."""
    demands = [demand for demand in pool.demands if demand.created >= limit.since]
    measured_s = float(pool.waits[pool.created >= limit.since].mean())
    forms = (limit._replace(stoppages=()), limit)
    return all(agrees(mean_wait(demands, form, limit.slots or 0), measured_s) for form in forms)


def infer(pool: Occupancy) -> Limit:
    newest = float(pool.created[-1])
    recent = [newest - days * DAY_S for days in RECENT_DAYS]
    for since in [0, *(moment for moment in recent if moment > pool.created[0])]:
        for slots in _never_exceeded(pool, since):
            limit = given(pool, slots, since)
            if _explains_the_waits(pool, limit) and reproduces_the_waits(pool, limit):
                return limit
    return _without_limit(pool)


def _delays(pool: Occupancy, slots: float, since: float = 0) -> Seconds:
    """The waits of the jobs that found a slot free, but for those that met an outage."""
    found_slot = (pool.ahead < slots) & (pool.created >= since)
    waits = pool.waits[found_slot]
    if not len(waits):
        return waits

    usual_s = float(np.median(waits))
    ahead = pool.ahead[found_slot]
    when_emptiest_s = float(np.median(waits[ahead == ahead.min()]))
    if usual_s > _long_after(when_emptiest_s) + SLOWEST_START_S:  # most of them were held by something else
        usual_s = when_emptiest_s
    return waits[waits <= _long_after(usual_s) + usual_s]


def _mean_s(delays: Seconds) -> float:
    return round(float(delays.mean()), 1) if len(delays) else 0.0


def _hold(delays: Seconds) -> Hold | None:
    if not len(delays):
        return None
    shortest_s, longest_s = np.percentile(delays, USUAL_PERCENTILES).tolist()
    is_start = delays.mean() <= SLOWEST_START_S and longest_s - shortest_s <= WIDEST_START_S
    return None if is_start else Hold(shortest_s, longest_s)


def _long_after(startup_s: float) -> float:
    return LONG_TIMES_STARTUP * startup_s + LONG_AFTER_S


def _handover_s(pool: Occupancy, slots: int, since: float) -> float:
    """From the end of a job to the start of one that was waiting for its slot."""
    later = np.argsort(pool.starts, kind="stable")[slots:]
    freed_at = np.sort(pool.ends)[: len(later)]
    was_waiting = (pool.created[later] < freed_at) & (pool.created[later] >= since)
    gaps = (pool.starts[later] - freed_at)[was_waiting]
    usual_s = float(np.median(gaps)) if len(gaps) else 0.0
    return usual_s if usual_s <= SLOWEST_START_S else 0.0


def _stoppages(pool: Occupancy, slots: int, startup_s: float) -> list[Span]:
    order = np.argsort(pool.starts, kind="stable")
    starts = pool.starts[order]
    wanted_from = np.minimum.accumulate(pool.created[order][::-1])[::-1]
    free_from = np.concatenate([np.zeros(min(slots, len(starts))), np.sort(pool.ends)])[: len(starts)]
    last_start = np.concatenate([[0], starts[:-1]])

    due = np.maximum.reduce([wanted_from, free_from, last_start])
    is_late = starts - due > _long_after(startup_s) + SLOWEST_START_S
    return union(zip(due[is_late].tolist(), (starts[is_late] - startup_s).tolist(), strict=True))


def _never_exceeded(pool: Occupancy, since: float) -> list[int]:
    """The peak, and the numbers just below it that only a stray record or two went beyond."""
    levels = pool.running.at(pool.starts[pool.created >= since])
    peak = pool.peak(since)

    candidates = [peak]
    for slots in range(peak - 1, max(0, peak - 1 - MAX_BELOW_PEAK), -1):
        if np.count_nonzero(levels > slots) <= MAX_OVER_LIMIT * np.count_nonzero(levels == slots):
            candidates.append(slots)
    return candidates


def _long_waits(pool: Occupancy, slots: int, startup_s: float, since: float = 0) -> _LongWaits:
    long_after = _long_after(startup_s)
    jobs = (pool.waits > long_after) & (pool.created >= since)
    until = np.where(jobs, pool.starts - long_after, pool.created)
    while_full = pool.holding(long_after).time_at_least(slots, pool.created, until)
    return _LongWaits(jobs, until - pool.created, while_full)


def _explains_the_waits(pool: Occupancy, limit: Limit) -> bool:
    slots = limit.slots or 0
    # Only a little of the turnover is granted, or a lower limit could pass for a slow handover.
    startup_s = limit.startup_s + min(limit.turnover_s, LONG_AFTER_S)
    waits = _long_waits(pool, slots, startup_s, limit.since)
    if waits.explained < MIN_EXPLAINED:
        return False

    waiters = np.flatnonzero(waits.jobs)
    newest = waiters[-math.ceil(NEWEST_SHARE * len(waiters)) :]
    if waits.while_full[newest].sum() < MIN_EXPLAINED_LATELY * waits.seconds[newest].sum():
        return False
    return _held_up_several_runs(pool, slots, waits)


def _held_up_several_runs(pool: Occupancy, slots: int, waits: _LongWaits) -> bool:
    """Whether jobs waited while the pool was full, and not with their own run's jobs alone."""
    held = np.flatnonzero(waits.jobs & (waits.while_full >= MIN_EXPLAINED * waits.seconds))
    stride = math.ceil(len(held) / MAX_WAITERS_EXAMINED) or 1

    run_ids = set()
    for job in held[::stride].tolist():
        moment = pool.created[job] + waits.seconds[job] / 2
        is_full = pool.running.at(np.array([moment]))[0] >= slots
        if is_full and pool.running_of_own_run(job, moment) < slots:
            run_ids.add(pool.run_ids[job])
        if len(run_ids) >= MIN_HELD_RUNS:
            return True
    return False


def _without_limit(pool: Occupancy) -> Limit:
    peak = pool.peak()
    delays = _delays(pool, slots=max(1, peak // 2))
    startup_s = _mean_s(delays)
    untold = Limit(CapacityKind.UNTOLD, startup_s, peak, hold=_hold(delays))

    at_peak = _long_waits(pool, peak, startup_s)
    if at_peak.explained >= MIN_EXPLAINED:
        return untold._replace(doubt=Doubt.SELDOM_FULL)

    started = pool.waits <= _long_after(startup_s) + SLOWEST_START_S
    if _are_seldom_stuck(pool, started) and not _crowding_delays(pool, started):
        startup_s = _mean_s(pool.waits[started])
        if hold := _hold(pool.waits[started]):
            return untold._replace(startup_s=startup_s, doubt=Doubt.HELD, hold=hold)
        if peak < MIN_ELASTIC_PEAK:
            return Limit(CapacityKind.UNTOLD, startup_s, peak, doubt=Doubt.NEVER_FULL)
        return Limit(CapacityKind.ELASTIC, startup_s, peak)

    while_any_ran = _long_waits(pool, 1, startup_s)
    was_stopped = while_any_ran.jobs.any() and while_any_ran.explained < 1 / 2
    return untold._replace(doubt=Doubt.STOPPED if was_stopped else Doubt.NO_FIXED_LIMIT)


def _are_seldom_stuck(pool: Occupancy, started: Mask) -> bool:
    stuck = pool.waits[~started]
    return bool(len(stuck) <= MAX_STUCK_SHARE * len(started) and stuck.sum() <= MAX_STUCK_MEAN_S * len(started))


def _crowding_delays(pool: Occupancy, started: Mask) -> bool:
    """Whether the jobs with most ahead of them waited clearly longer than the half with fewest."""
    waits = pool.waits[np.argsort(pool.ahead, kind="stable")]
    quiet = np.minimum(waits[: math.ceil(len(waits) / 2)], pool.waits[started].max())
    for share in CROWDED_SHARES:
        crowded = waits[-max(MIN_CROWDED_JOBS, round(share * len(waits))) :]
        by_chance = CHANCE_ERRORS * quiet.std() / math.sqrt(len(crowded))
        if crowded.mean() > CROWDED_TIMES * quiet.mean() + CROWDED_AFTER_S + by_chance:
            return True
    return False
