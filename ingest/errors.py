"""An exception says whether trying again can help."""

from datetime import timedelta


class UserError(Exception):
    """One sentence with the cause and the cure, shown without a traceback."""


class Unavailable(UserError):
    """A service is down or slow. The work is tried again until it is back."""


class NotYet(Exception):
    """The work should be done again later. Unless it is `essential`, `sync` leaves it for next time."""

    def __init__(self, delay: timedelta, essential: bool = False) -> None:
        self.delay, self.essential = delay, essential
