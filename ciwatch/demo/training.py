"""What the simulated Weights & Biases knows. A run has its times, so it can be seen as it stood at any moment."""

import math
import random
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

STEPS = 120


@dataclass
class SimulatedRun:
    project: str  # ENTITY/PROJECT
    name: str
    created: datetime
    took: timedelta  # for all of its steps
    config: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, list[float]] = field(default_factory=dict)  # a value for each step
    tags: list[str] = field(default_factory=list)
    commit: str | None = None
    ending: str = "finished"  # with "running", it only falls silent
    stops_at: float = 1  # the share of its steps that it gets through
    summary: dict[str, Any] = field(default_factory=dict)  # besides the curves' last values

    @property
    def ended(self) -> datetime:
        return self.created + self.took * self.stops_at

    def state(self, now: datetime) -> str:
        return self.ending if now >= self.ended else "running"

    def history(self, now: datetime) -> list[dict[str, float]]:
        elapsed = min(now, self.ended) - self.created
        steps = max(map(len, self.curves.values()), default=0)
        rows = []
        for step in range(int(steps * (elapsed / self.took))):
            runtime = self.took.total_seconds() * step / steps
            row = {"_step": step, "_runtime": runtime, "_timestamp": self.created.timestamp() + runtime}
            rows.append(row | {key: values[step] for key, values in self.curves.items() if step < len(values)})
        return rows


def learning_curve(
    dice: random.Random, start: float, end: float, spread: float = 0.02, steps: int = STEPS
) -> list[float]:
    """It levels off near `end`. `spread` is how far seeds differ there, as a share of the way."""
    way = (end - start) * (1 + dice.gauss(0, spread))
    wander = 0.0
    values = []
    for step in range(steps):
        wander = 0.8 * wander + dice.gauss(0, 0.012)
        values.append(start + way * (1 - math.exp(-5 * step / steps) + wander))
    return values
