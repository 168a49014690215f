"""A pool's real jobs, played again with so many slots, first come first served."""

import heapq
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence

from dashboards.queue.machines import Demand, usual_durations
from dashboards.queue.replay import WaitsByPool, mean_in
from dashboards.queue.slots.limit import Limit
from dashboards.queue.spans import Span


def mean_wait(demands: Sequence[Demand], limit: Limit, slots: int) -> float | None:
    waits = replay(demands, limit, slots)
    return mean_in(waits, waits.keys())


def replay(demands: Sequence[Demand], limit: Limit, slots: int) -> WaitsByPool:
    """The waits of the jobs that were really picked up. With no slots, there are none.

    An abandoned job takes a slot if it gets one in time, and holds it until the moment it was cancelled.
    """
    if slots < 1:
        return {}
    usual = usual_durations(demands)
    free_at = [-math.inf] * min(slots, len(demands))

    waits = defaultdict(list)
    for job in sorted(demands, key=lambda job: (job.created, job.wait)):
        start = _after_stoppage(max(job.created, free_at[0]), limit.stoppages) + limit.startup_s
        end = start + (usual[job.pool] if job.duration is None else job.duration)
        if job.runner:
            waits[job.pool].append(start - job.created)
            heapq.heapreplace(free_at, end + limit.turnover_s)
        elif start < job.wait_ended:
            heapq.heapreplace(free_at, min(end, job.wait_ended) + limit.turnover_s)
    return waits


def _after_stoppage(moment: float, stoppages: Sequence[Span]) -> float:
    begun = bisect_right(stoppages, (moment, math.inf))
    return max(moment, stoppages[begun - 1][1]) if begun else moment
