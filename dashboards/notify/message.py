"""What a channel is given to send. Every text in it may be a stranger's."""

from dataclasses import dataclass, field
from enum import Enum, auto

from django.conf import settings

from dashboards.findings.models import Problem
from dashboards.kit.words import shortened
from dashboards.notify.wording import WORDINGS, Occasion, Wording
from ingest.errors import UserError
from ingest.parsers.redact import redact_text
from ingest.parsers.text import printable

# With these lengths, an item of ordinary text fits the 3,000 characters of a Slack section.
MAX_TITLE = 250
MAX_SUBJECT = 200
MAX_DETAIL = 400
MAX_DETAILS = 6
MAX_NEXT_STEP = 200

# These give their message its title, so their items do not repeat them.
_OVERVIEWS = (Occasion.SUMMARY, Occasion.DIGEST)


class Mood(Enum):
    GOOD = auto()
    BAD = auto()
    PLAIN = auto()


class Undeliverable(UserError):
    """Its text never holds the channel's address, which is a secret."""

    def __init__(self, text: str, retry_after: float | None = None, permanent: bool = False) -> None:
        super().__init__(text)
        self.retry_after = retry_after
        self.permanent = permanent


def absolute(path: str) -> str:
    return f"{settings.CIWATCH_URL}{path}"


def all_findings_url() -> str:
    return absolute("/?all=1")


def tidy(text: str, length: int) -> str:
    """Fit to leave ciwatch: without secrets or control characters, and no longer than `length`."""
    return shortened(printable(redact_text(text)), length)


@dataclass
class Item:
    """One thing to say. The outbox stores these fields, and webhooks are given them, under these names."""

    event: Occasion
    title: str
    repository: str = ""
    kind: str = ""  # a FindingKind, if it is about a finding
    subject: str = ""
    details: list[str] = field(default_factory=list)
    next_step: str = ""
    path: str = "/"
    id: int = 0  # of its alert, once it is being sent

    @classmethod
    def of(cls, problem: Problem, occasion: Occasion) -> "Item":
        diagnosis = problem.diagnosis
        subject = tidy(problem.subject, MAX_SUBJECT)
        details = []
        next_step = ""
        if occasion == Occasion.RESOLVED:
            title = diagnosis.recovery.en or problem.policy.recovery.en.format(subject)
        elif occasion == Occasion.CLOSED:
            title = problem.title
            details = ["ciwatch no longer reports this, but has not seen it recover."]
        else:
            title = problem.title
            details = [tidy(line, MAX_DETAIL) for line in diagnosis.details()]
            next_step = tidy(diagnosis.next_step.en, MAX_NEXT_STEP)

        return cls(
            event=occasion,
            title=tidy(title, MAX_TITLE),
            repository=problem.repository.full_name,
            kind=problem.kind,
            subject=subject,
            details=details[:MAX_DETAILS],
            next_step=next_step,
            path=problem.path,
        )

    @property
    def url(self) -> str:
        return absolute(self.path)


@dataclass
class Message:
    items: list[Item]
    language: str = "en"

    @property
    def wording(self) -> Wording:
        return WORDINGS[self.language]

    @property
    def is_list(self) -> bool:
        return len(self.items) > 1 or self.items[0].event in _OVERVIEWS

    @property
    def title(self) -> str:
        first = self.items[0]
        has_one_occasion = all(item.event == first.event for item in self.items)
        if has_one_occasion and first.event in _OVERVIEWS:
            return self.wording.occasions[first.event]
        if self.is_list:
            return self.wording.several.format(len(self.items))
        return self.heading(first)

    @property
    def mood(self) -> Mood:
        if all(_is_good_news(item) for item in self.items):
            return Mood.GOOD
        if all(_is_information(item) for item in self.items):
            return Mood.PLAIN
        return Mood.BAD

    def heading(self, item: Item) -> str:
        """What happened, in the channel's language."""
        kind = self.wording.kinds.get(item.kind)
        title = f"{kind}：{item.subject}" if kind else item.title

        occasion = self.wording.occasions.get(item.event)
        if occasion and item.event not in _OVERVIEWS:
            return f"{occasion}: {title}"
        return title

    def lines(self, item: Item) -> list[str]:
        """What goes under the heading."""
        lines = []
        heading_is_translated = item.kind in self.wording.kinds
        if heading_is_translated and item.event != Occasion.RESOLVED:
            lines.append(item.title)

        lines.extend(item.details)
        if item.next_step:
            lines.append(f"{self.wording.next_step}: {item.next_step}")
        return lines


def _is_good_news(item: Item) -> bool:
    return bool(item.kind) and item.event == Occasion.RESOLVED


def _is_information(item: Item) -> bool:
    return not item.kind or item.event in (Occasion.DIGEST, Occasion.TEST, Occasion.CLOSED)
