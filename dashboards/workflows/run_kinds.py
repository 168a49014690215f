"""Whether runs fall into a quick and a long kind, as when a script exits early. One median then fits only one."""

import numpy as np

from dashboards.workflows.packing import Records

LEAST_RUNS = 3  # of each kind
LEAST_SHARE = 0.1
LEAST_RATIO = 3  # of their medians
LEAST_GAP = 2.5  # from the quick kind's p90 to the long kind's p10
LEAST_GAP_S = 300


def long_ones(seconds: Records) -> Records | None:
    """Which runs are of the long kind, if there are two."""
    least = max(LEAST_RUNS, int(np.ceil(LEAST_SHARE * len(seconds))))
    if len(seconds) < 2 * least:
        return None

    ordered = np.sort(np.maximum(seconds, 1))
    logs = np.log(ordered)
    # The cut that leaves the least variance within the two sides.
    sizes = np.arange(least, len(logs) - least + 1)
    sums = np.cumsum(logs - logs.mean())[sizes - 1]
    cut = sizes[np.argmax(sums**2 / (sizes * (len(logs) - sizes)))]

    quick, quick_p90 = np.percentile(ordered[:cut], [50, 90])
    long, long_p10 = np.percentile(ordered[cut:], [50, 10])
    if long < LEAST_RATIO * quick or long_p10 < max(LEAST_GAP * quick_p90, quick_p90 + LEAST_GAP_S):
        return None
    is_long: Records = seconds >= ordered[cut]
    return is_long
