"""An exception says whether trying again can help."""

from datetime import timedelta

from ingest.parsers.redact import redact_text
from ingest.parsers.text import storable

MAX_MESSAGE = 500


class UserError(Exception):
    """One sentence with the cause and the cure, shown without a traceback."""


class Unavailable(UserError):
    """A service is down or slow. The work is tried again until it is back."""


class NotYet(Exception):
    """The work should be done again later. Unless it is `essential`, `sync` leaves it for next time."""

    def __init__(self, delay: timedelta, essential: bool = False) -> None:
        self.delay = delay
        self.essential = essential


class OutOfTime(BaseException):
    """Work has reached its time limit. Like KeyboardInterrupt, it passes through `except Exception`."""


def in_words(error: Exception) -> str:
    """Fit to store and to show."""
    text = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
    return storable(redact_text(text), MAX_MESSAGE)
