"""Whether a test has passed often enough to leave quarantine."""

import math
from collections.abc import Collection
from typing import NamedTuple

from dashboards.flaky.records import Trial

BY_LUCK = 0.01  # the most that the chance of its passes may be, were it unfixed; a release is to be made only once
FEWEST_PASSES = 10  # a rate that was measured in a few runs may be far too high


class Readiness(NamedTuple):
    passes: int  # that count: none beyond what its variant needs
    needed: int

    @property
    def is_ready(self) -> bool:
        return self.passes >= self.needed


def passes_needed(trial: Trial) -> int:
    # One more execution than was seen, so that a test which never passed does not get a rate of 1.
    rate = trial.failures / (trial.failures + trial.passes_before + 1)
    return max(FEWEST_PASSES, math.ceil(math.log(BY_LUCK) / math.log1p(-rate)))


def readiness(trials: Collection[Trial], dropped_variants: Collection[int] = ()) -> Readiness | None:
    """Passes in one variant say nothing of another. None if no variant is left that has a rate to beat."""
    remaining = [trial for trial in trials if trial.variant_id not in dropped_variants]
    if not remaining:
        return None
    return Readiness(
        passes=sum(min(trial.passes_since, passes_needed(trial)) for trial in remaining),
        needed=sum(map(passes_needed, remaining)),
    )
