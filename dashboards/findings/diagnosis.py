"""What is known of a finding or a problem, in parts, so that each page and channel can lay it out for itself."""

from msgspec import Struct, field

from dashboards.kit.languages import NOTHING, Text
from ingest.names import readable
from ingest.parsers.types import Category

MAX_TESTS = 20  # that a diagnosis names

_SYMPTOMS = (Category.OOM, Category.CRASH, Category.NCCL, Category.TIMEOUT)


def is_symptom(category: str, error: str) -> bool:
    """Whether unrelated mistakes give this same error, as they do a full GPU or a figure below its threshold."""
    return category in _SYMPTOMS or "AssertionError" in error or "illegal memory access" in error


class FailingTest(Struct, frozen=True):
    id: int
    name: str


class Breakage(Struct, frozen=True, kw_only=True):
    """A job, or a whole workflow, that the trouble breaks."""

    workflow: str
    workflow_id: int | None = None
    job: str = ""
    job_id: int | None = None  # its latest failure
    state: Text = NOTHING  # as in "red 7 nights in a row"

    @property
    def place(self) -> str:
        return " / ".join(filter(None, (self.workflow, readable(self.job))))


class Cost(Struct, frozen=True, kw_only=True):
    """So far. None is unknown, or does not apply."""

    runs: int | None = None  # that it spoiled
    runner_s: float | None = None  # spent in vain
    pull_requests: int | None = None  # that it held up


class Diagnosis(Struct, kw_only=True):
    title: Text = NOTHING
    subject: Text = NOTHING  # the finding's, if that is more than a name and so differs by language
    short_subject: str = ""  # for titles, if the finding's is too much to read
    error: str = ""  # as the log has it
    category: str = ""  # of the error
    reason: Text = NOTHING  # the likely one, in a sentence
    suspect: Text = NOTHING  # the commit that stands out, and why
    remarks: list[Text] = []  # what else is worth a line of an alert
    next_step: Text = NOTHING
    recovery: Text = NOTHING  # the title once it has recovered, if that of its kind will not do
    why_closed: Text = NOTHING  # once it has closed without recovering, if its analysis can say

    job_id: int | None = None  # whose log shows the error
    signature_id: int | None = None
    tests: list[FailingTest] = []
    test_count: int = 0  # also those that are not named
    changes: dict[str, object] | None = None  # a RunDifferences, which pydantic writes and reads
    breaks: list[Breakage] = []
    cost: Cost = field(default_factory=Cost)

    def details(self, language: str = "en") -> list[str]:
        """As plain lines, for where there is no layout."""
        sentences = [text.in_language(language) for text in (self.reason, self.suspect, *self.remarks)]
        return [line for line in (self.error, *sentences) if line]
