"""Why a failed run is run again, or is left."""

from typing import NamedTuple

from django.db import models


class Reason(models.TextChoices):
    """The values are stored, and are filters in the API."""

    FLAKY = "flaky", "Known flakes"
    INFRASTRUCTURE = "infrastructure", "The infrastructure failed"

    PENDING = "pending", "Not judged yet"
    NO_LOG = "no-log", "Cannot tell, for want of a log"
    UNCLEAR = "unclear", "Cannot tell whose failure it is"

    NEW = "new", "A failure looks new"
    DEFAULT = "default", "The default branch has or had the failure"
    WIDESPREAD = "widespread", "Other pull requests fail alike"
    OUTAGE = "outage", "An outage seems to be going on"
    REPEATED = "repeated", "The same fault came back"

    CANCELLED = "cancelled", "It was cancelled"
    SUPERSEDED = "superseded", "It was superseded"
    TRIGGER = "trigger", "No push, pull request or schedule started it"
    CHORE = "chore", "It keeps house, releases or deploys"
    FILTERED = "filtered", "The settings leave its workflow out"
    BY_PERSON = "by-person", "Someone has already re-run it"

    RUN_LIMIT = "run-limit", "It has been re-run as often as is allowed"
    BUDGET = "budget", "The day's GPU-hours would not cover it"
    COUNT = "count", "The day's re-runs were used up"
    AUTHOR = "author", "Its author or pull request has had the day's share"
    FORKS = "forks", "It would exceed the share of forks"

    LATE = "late", "It was too late"
    TURNED_OFF = "turned-off", "Re-runs were turned off meanwhile"
    REFUSED = "refused", "GitHub would not start it"


GRANTED = (Reason.FLAKY, Reason.INFRASTRUCTURE)
UNTOLD = (Reason.PENDING, Reason.NO_LOG)  # these might have gone either way
OVER_LIMIT = (Reason.BUDGET, Reason.COUNT, Reason.AUTHOR, Reason.FORKS)


def in_sentence(label: str) -> str:
    return label if label.startswith("GitHub") else label[0].lower() + label[1:]


class Judgement(NamedTuple):
    reason: Reason
    detail: str = ""  # it quotes no log
    helps: bool | None = None  # whether a re-run is likely to pass
    signature_id: int | None = None  # of a fault of the infrastructure
    may_change: bool = False  # it is worth another look within the hour

    @property
    def is_granted(self) -> bool:
        return self.reason in GRANTED
