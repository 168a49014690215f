"""What is known of a pool's limit."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from dashboards.queue.capacity import CapacityKind
from dashboards.queue.spans import Span


class Doubt(StrEnum):
    """Why a pool's capacity is untold."""

    NEVER_FULL = "never_full"
    SELDOM_FULL = "seldom_full"  # or only ever with one run's jobs
    STOPPED = "stopped"  # most long waiting passed with nothing running
    NO_FIXED_LIMIT = "no_fixed_limit"
    HELD = "held"  # jobs wait long, however few run


class Hold(NamedTuple):
    """The range of most waits with a slot free, where they are too long or too uneven for a runner's start."""

    shortest_s: float
    longest_s: float


class Limit(NamedTuple):
    kind: CapacityKind
    startup_s: float
    peak: int  # the most jobs that ran at once
    slots: int | None = None
    turnover_s: float = 0  # by which a slot that was just used is slower to start a job
    since: float = 0  # if only the jobs from then on show it
    stoppages: Sequence[Span] = ()  # a slot was free and a job waited, yet none started
    doubt: Doubt | None = None
    hold: Hold | None = None  # if so, `startup_s` is a delay of unknown cause
    queued_below_slots: bool = False  # jobs queued, though the slots that the settings give were never all used
