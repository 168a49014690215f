"""What a bisection has spent, and whether it can afford another run."""

from collections.abc import Iterable
from typing import NamedTuple

from dashboards.bisection.models import Bisection, Trial
from dashboards.kit.words import HOUR_S


class Spent(NamedTuple):
    runs: int
    gpu_s: float
    next_gpu_s: float  # that another run may take

    @classmethod
    def of(cls, bisection: Bisection, trials: Iterable[Trial] | None = None) -> "Spent":
        if trials is None:
            trials = bisection.trials.all() if bisection.pk else []
        ran = [trial for trial in trials if trial.has_run]
        usual_s = bisection.usage.gpu_s or 0
        # What a run that was never identified took is not known.
        costs = [trial.gpu_s if trial.run_id or not trial.ended_at else usual_s for trial in ran]
        return cls(runs=len(ran), gpu_s=sum(costs), next_gpu_s=max([usual_s, *costs]))

    @property
    def hours_needed(self) -> float:
        """For one more run."""
        return (self.gpu_s + self.next_gpu_s) / HOUR_S


def gpu_hours(hours: float | None) -> str:
    if hours is None:
        return "unknown"
    if 0 < hours < 0.01:
        return "under 0.01"
    if hours >= 100:
        return f"{hours:,.0f}"
    return f"{round(hours, 1 if hours >= 10 else 2):g}"
