"""What triage can say of a failure."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from dashboards.kit.scope import link, log_link
from ingest.models import Job


class Label(StrEnum):
    """Whose failure it is. Items are listed in this order."""

    NEW = "new"
    DEFAULT = "default"
    FLAKY = "flaky"
    INFRASTRUCTURE = "infrastructure"


LABEL_TEXT = {
    Label.NEW: "New here",
    Label.DEFAULT: "Already failing on the default branch",
    Label.FLAKY: "Known flaky",
    Label.INFRASTRUCTURE: "Infrastructure",
}


class Rerun(StrEnum):
    """Whether running the job again will help."""

    LIKELY = "likely"
    UNLIKELY = "unlikely"
    UNSURE = "unsure"


class Assessment(NamedTuple):
    label: Label
    rerun: Rerun
    reason: str


@dataclass(frozen=True, kw_only=True)
class Item:
    """One failure in the list."""

    job: Job
    what: str  # the test, or the step
    error: str
    line: int | None
    assessment: Assessment
    test_id: int | None = None
    followers: int = 0  # tests that failed after it, and are not listed

    @property
    def label(self) -> Label:
        return self.assessment.label

    @property
    def rerun(self) -> Rerun:
        return self.assessment.rerun

    @property
    def reason(self) -> str:
        return self.assessment.reason

    @property
    def label_text(self) -> str:
        return LABEL_TEXT[self.label]

    @property
    def url(self) -> str:
        return link("test", self.test_id) if self.test_id else link("job", self.job.pk)

    @property
    def log_url(self) -> str:
        return log_link(self.job.pk, self.line)
