"""What triage can say of a failure."""

from enum import StrEnum
from typing import NamedTuple

from ingest.parsers.types import Complaint


class Label(StrEnum):
    """Whose failure it is. Failures are listed in this order."""

    NEW = "new"
    DEFAULT = "default"
    WIDESPREAD = "widespread"
    FIXED = "fixed"
    FLAKY = "flaky"
    INFRASTRUCTURE = "infrastructure"
    FOLLOWS = "follows"


LABEL_TEXT = {
    Label.NEW: "New here",
    Label.DEFAULT: "Failing on the default branch",
    Label.WIDESPREAD: "On other pull requests too",
    Label.FIXED: "Fixed on the default branch",
    Label.FLAKY: "Known flaky",
    Label.INFRASTRUCTURE: "Infrastructure",
    Label.FOLLOWS: "Follows from another",
}
DOUBT_TEXT = "Can't tell"


class Assessment(NamedTuple):
    label: Label
    reason: str
    rerun_helps: bool | None  # None if it cannot be told
    is_sure: bool = True  # only `new` is ever unsure, since in doubt nothing is waved through
    witness_id: int | None = None  # a job elsewhere that shows it
    complaint: Complaint | None = None  # of a linter's several, the first that is new


def new(reason: str, witness_id: int | None = None) -> Assessment:
    return Assessment(Label.NEW, reason, rerun_helps=False, witness_id=witness_id)


def doubt(reason: str, witness_id: int | None = None) -> Assessment:
    return Assessment(Label.NEW, reason, rerun_helps=None, is_sure=False, witness_id=witness_id)
