"""Whether a silent machine has left its fleet, or is only idle or down."""

from datetime import timedelta
from typing import NamedTuple

GONE_AFTER = timedelta(days=4)  # longer than an outage that nobody mends over a long weekend
FORGOTTEN_AFTER = timedelta(days=14)  # GitHub itself removes a runner that has been offline for so long
UNLISTED_AFTER = timedelta(days=1)  # a runner is also off the list while it is installed anew
MIN_MISSED_JOBS = 10  # fewer can pass a machine by through chance

# An autoscaler's machine takes a few jobs, and is never seen again.
SHORT_LIFE = timedelta(hours=12)
SHORT_LIVED_GONE_AFTER = timedelta(hours=3)


class Silence(NamedTuple):
    """The time since a machine's last job."""

    length: timedelta  # up to the newest job that is known, not to the present: a pause in syncing shows nothing
    missed_jobs: int  # of its pools, that other machines took meanwhile
    served_for: timedelta = timedelta.max  # from its first job to its last
    is_listed: bool | None = None  # among GitHub's runners; None unless that list names some of its fleet


def has_left(silence: Silence) -> bool:
    """One that nothing has replaced is down, not gone: its jobs still need it."""
    if silence.is_listed:
        return silence.length >= FORGOTTEN_AFTER and silence.missed_jobs >= MIN_MISSED_JOBS
    if silence.length >= FORGOTTEN_AFTER:
        return True
    if silence.is_listed is False and silence.length >= UNLISTED_AFTER:
        return True
    if silence.missed_jobs < MIN_MISSED_JOBS:
        return False

    if silence.served_for < SHORT_LIFE:
        return silence.length >= max(SHORT_LIVED_GONE_AFTER, 2 * silence.served_for)
    return silence.length >= GONE_AFTER


def is_replaced(gap_s: float, served_s: float) -> bool:
    """Whether the machine that joins so long after a pool's last one left takes its place."""
    return 0 < gap_s < GONE_AFTER.total_seconds() and served_s >= SHORT_LIFE.total_seconds()
