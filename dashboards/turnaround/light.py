"""Which green pushes skipped the real work."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dashboards.turnaround import packed
from dashboards.turnaround.models import PushDay
from dashboards.turnaround.packed import CODES, Array, percentile
from dashboards.turnaround.terms import LIGHT_SHARE, State

SKIPPING_SHARE = 0.25  # more than LIGHT_SHARE, since such a push is known to have left something out
USUAL_DAYS = 30  # the latest with any push, whatever the window, so that a push is light on every page or on none


class Limit(NamedTuple):
    """The runner time below which a green push has skipped the real work."""

    any_s: float
    skipping_s: float  # for one that skipped a workflow or a job; never less

    def of(self, has_skipped: bool) -> float:
        return self.skipping_s if has_skipped else self.any_s


def light_limits(repository_ids: Iterable[int]) -> dict[int, Limit]:
    limits = {}
    for repository_id in repository_ids:
        latest = PushDay.objects.filter(repository_id=repository_id).order_by("-day")
        pushes = packed.unpack(latest.values_list("pushes", flat=True)[:USUAL_DAYS], packed.PUSH)
        limits[repository_id] = limit_of(pushes)
    return limits


def limit_of(pushes: Array) -> Limit:
    green = pushes[pushes["state"] == CODES[State.PASSED]]

    # Where most real work fails, most green pushes are light, and the red ones show what a full one takes.
    of_green = percentile(green["work_s"], 75)
    of_red = percentile(pushes["work_s"][pushes["state"] == CODES[State.FAILED]], 50)
    full_s = max(of_green or 0, of_red or 0)

    # Where few pushes are given the label, only those that skipped nothing show it.
    of_complete = percentile(green["work_s"][np.logical_not(green["has_skipped"])], 50)
    return Limit(LIGHT_SHARE * full_s, SKIPPING_SHARE * max(full_s, of_complete or 0))
