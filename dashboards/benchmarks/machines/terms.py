"""What is known of a series' machines, as its trend stores it."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct


class Doubt(StrEnum):
    """What the machines have to do with a change that stands."""

    NONE = ""
    NEW_MACHINE = "new machine"  # no machine has measured both sides of it
    ONE_MACHINE = "one machine"  # of several, only one has measured the new level
    TOGETHER = "together"  # the job's other timings moved alike, on machines that are not known
    SAME_MACHINE = "same machine"  # they moved alike on machines that had measured the old level
    ALL_ON_ONE = "all on one machine"  # they moved alike, but only on one machine of several
    SAME_COMMIT = "same commit"  # they moved alike, with no new code
    UNPLACED = "unplaced"  # it began as a machine came or as it went, and that one has measured nothing else
    BEYOND_MACHINE = "beyond the machine"  # it came with a new machine, which moved the other timings far less


UNTOLD = (Doubt.NEW_MACHINE, Doubt.TOGETHER, Doubt.ALL_ON_ONE)  # code and machine cannot be told apart
WITHOUT_RANGE = (Doubt.NEW_MACHINE, Doubt.UNPLACED)  # nothing says what a run on that machine should measure
ON_ONE_MACHINE = (Doubt.ONE_MACHINE, Doubt.ALL_ON_ONE)


class Speed(Struct, frozen=True):
    """Of one machine, from some point on."""

    machine: str  # empty for the points whose machine is not known
    since: datetime
    factor: float  # its values, as a multiple of the reference's
    points: int
    is_compared: bool = True  # or else it has never taken turns with another, and its factor is assumed


class Excuse(StrEnum):
    """Why some points were put down to the machine, or may be."""

    SLOWED = "slowed"  # one machine changed, and the others did not
    CAME_BACK = "came back"  # the job's timings moved together, and returned together
    HABIT = "habit"  # they have moved together, as they did before without lasting
    PROPPED_UP = "propped up"  # they moved in some runs, without which too few points show a change
    AT_START = "at start"  # they moved as a lasting change seemed to begin, so it may have begun only afterwards
    ON_TOP = "on top"  # they moved as a lasting change began, which made it look larger
    LEFT_BEHIND = "left behind"  # a new machine made them faster, and not this one


class Spell(Struct, frozen=True):
    excuse: Excuse
    first_at: datetime
    last_at: datetime
    percent: float
    machine: str = ""
    times: list[datetime] = []  # of the points that were left out


class Machines(Struct, frozen=True, omit_defaults=True):
    speeds: list[Speed] = []  # oldest first
    reference: str = ""  # the machine as on which levels are given
    spells: list[Spell] = []

    @property
    def differ(self) -> bool:
        return any(speed.factor != 1 for speed in self.speeds)
