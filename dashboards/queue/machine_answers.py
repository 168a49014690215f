"""What would shorten the waits of a fleet's jobs, or of one pool's, on the machines that belong now."""

from collections.abc import Sequence
from datetime import UTC, datetime
from statistics import fmean

from dashboards.queue.advice import Trials, advise_on_machines
from dashboards.queue.agreement import agrees
from dashboards.queue.changes import DAY_S, demands_since, last_change
from dashboards.queue.machines import Demand, Machine, unavailable_share
from dashboards.queue.shapes import PoolAnswer, SinceChange, Waits

# What it takes to judge a fleet that has changed.
MIN_JOBS_SINCE = 10
MIN_TIME_SINCE_S = DAY_S


class Answers:
    """The whole history is reported as it was. Advice rests on the jobs since the fleet last changed."""

    def __init__(self, demands: Sequence[Demand], machines: Sequence[Machine]) -> None:
        self.change = last_change(demands, machines)
        self._machines = machines
        self._trials = Trials(demands, machines)

        self._recent = demands_since(self.change, demands) if self.change else []
        self._recent_trials = None
        if self.change and any(demand.created >= self.change.at + MIN_TIME_SINCE_S for demand in self._recent):
            remaining = [machine for machine in machines if machine.left > self.change.at]
            self._recent_trials = Trials(self._recent, remaining)

    def answer(self, name: str, picked_up: Sequence[Demand]) -> PoolAnswer:
        pools = {demand.pool for demand in picked_up}
        whole = self._waits(picked_up, self._trials)
        since_change = self._since_change(pools)

        advice = _advise(since_change.waits if since_change else whole)
        if advice and since_change:
            advice += " That is for the jobs since the fleet changed."

        return PoolAnswer(
            pool=name,
            jobs=whole.jobs,
            wait_mean_s=whole.wait_mean_s,
            runners=[machine.name for machine in self._machines if machine.belongs and machine.pools & pools],
            unavailable_share=whole.unavailable_share,
            replay=whole.replay,
            replay_agrees=whole.replay_agrees,
            advice=advice,
            since_change=since_change,
        )

    def _since_change(self, pools: set[str]) -> SinceChange | None:
        if not self.change:
            return None

        picked_up = [demand for demand in self._recent if demand.runner and demand.pool in pools]
        waits = None
        if self._recent_trials and len(picked_up) >= MIN_JOBS_SINCE:
            waits = self._waits(picked_up, self._recent_trials)
        return SinceChange(changed_at=datetime.fromtimestamp(self.change.at, UTC), waits=waits)

    def _waits(self, picked_up: Sequence[Demand], trials: Trials) -> Waits:
        measured_s = fmean(demand.wait for demand in picked_up)
        replays = trials.replays_for({demand.pool for demand in picked_up})
        return Waits(
            jobs=len(picked_up),
            wait_mean_s=round(measured_s, 1),
            unavailable_share=unavailable_share(picked_up, self._machines),
            replay=replays,
            replay_agrees=agrees(replays.as_is.wait_mean_s, measured_s),
        )


def _advise(waits: Waits | None) -> str:
    return advise_on_machines(waits.replay, waits.wait_mean_s) if waits and waits.replay_agrees else ""
