"""How many of a pool's jobs ran at each moment. Times are seconds since the epoch."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dashboards.queue.machines import Demand, usual_durations

Seconds = NDArray[np.float64]
Counts = NDArray[np.int64]
Mask = NDArray[np.bool_]

OVERLAP_S = 10  # a job's end can be recorded after the start of the next one in its slot


class Level:
    """How many of some spans cover each moment."""

    def __init__(self, starts: Seconds, ends: Seconds) -> None:
        moments = np.concatenate([[0], starts, np.maximum(starts, ends)])
        steps = np.concatenate([[0], np.ones(len(starts)), -np.ones(len(ends))])
        self.moments, places = np.unique(moments, return_inverse=True)
        self.counts = np.bincount(places, weights=steps).cumsum().astype(np.int64)  # from each moment to the next

    def at(self, moments: Seconds) -> Counts:
        return self.counts[self.moments.searchsorted(moments, side="right") - 1]

    def time_at_least(self, count: int, starts: Seconds, ends: Seconds) -> Seconds:
        """Within each of these spans."""
        lengths = np.diff(self.moments) * (self.counts[:-1] >= count)
        so_far = np.concatenate([[0], lengths.cumsum()])
        return np.interp(ends, self.moments, so_far) - np.interp(starts, self.moments, so_far)


class Occupancy:
    """The jobs that a pool picked up, oldest first."""

    def __init__(self, demands: Sequence[Demand]) -> None:
        self.demands = demands  # the abandoned ones too
        usual = usual_durations(demands)
        jobs = sorted((job for job in demands if job.runner), key=lambda job: (job.created, job.wait))
        durations = np.array([usual[job.pool] if job.duration is None else job.duration for job in jobs], float)
        has_ended = np.array([job.duration is not None for job in jobs], bool)

        self.run_ids = np.array([job.run_id for job in jobs], np.int64)
        self.created = np.array([job.created for job in jobs], float)
        self.waits = np.array([job.wait for job in jobs], float)
        self.starts = self.created + self.waits
        self.ends = self.starts + durations

        # Only what is certain, since one job too many would disprove a limit.
        self.running = Level(self.starts[has_ended], self.ends[has_ended] - OVERLAP_S)

        # For each job, the older ones that were waiting or running when it came.
        places = np.arange(len(jobs))
        self.ahead = np.maximum(0, places - np.sort(self.ends).searchsorted(self.created, side="right"))

    def peak(self, since: float = 0) -> int:
        return int(self.running.at(self.starts[self.created >= since]).max(initial=1))

    def holding(self, startup_s: float) -> Level:
        """A runner that is starting has its slot too."""
        return Level(self.starts - np.minimum(self.waits, startup_s), self.ends)

    def running_of_own_run(self, job: int, moment: float) -> int:
        own = self.run_ids == self.run_ids[job]
        return int(np.count_nonzero(own & (self.starts <= moment) & (self.ends > moment)))
