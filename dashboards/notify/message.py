"""What a channel is given to send. Every text in it may be a stranger's."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from django.conf import settings

from dashboards.findings.diagnosis import Breakage
from dashboards.findings.kinds import POLICIES
from dashboards.findings.models import Hold, Problem
from dashboards.kit.languages import Text, zh_listing
from dashboards.kit.words import listing, shortened
from dashboards.notify import wording
from dashboards.notify.wording import CLOSINGS, Occasion
from ingest.errors import UserError
from ingest.parsers.redact import redact_text
from ingest.parsers.text import printable

# With these lengths, an item of ordinary text fits the 3,000 characters of a Slack section.
MAX_TITLE = 250
MAX_SUBJECT = 200
MAX_DETAIL = 400
MAX_DETAILS = 12
MAX_ALL_DETAILS = 2400
MAX_NEXT_STEP = 200
MAX_NAME = 120  # of an owner, or of what is broken
MAX_BREAKS = 3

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


def fenced(text: str) -> str:
    """As a block of code in Markdown, which nothing in the text can end."""
    inside = text.replace("``", "`\u200b`\u200b")
    return f"```\n{inside}\n```"


@dataclass
class Item:
    """One thing to say, in its channel's language.

    The outbox stores these fields, and webhooks are given them, under these names. So a new one needs a default.
    """

    event: Occasion
    title: str
    repository: str = ""
    kind: str = ""  # a FindingKind, if it is about a problem
    subject: str = ""
    details: list[str] = field(default_factory=list)  # the error, the reason and any remarks
    next_step: str = ""
    path: str = "/"
    id: int = 0  # of its alert, once it is being sent
    problem_id: int | None = None
    error: str = ""
    reason: str = ""
    breaks: list[str] = field(default_factory=list)  # the first few, and then how many more
    owners: list[str] = field(default_factory=list)  # or the assignee
    is_assigned: bool = False

    @classmethod
    def of(cls, problem: Problem, occasion: Occasion, language: str = "en") -> "Item":
        diagnosis = problem.diagnosis
        subject = tidy(diagnosis.subject.in_language(language) or problem.subject, MAX_SUBJECT)
        in_titles = diagnosis.short_subject or subject
        title = diagnosis.title.in_language(language)
        is_intended = occasion == Occasion.CLOSED and problem.hold == Hold.INTENDED
        if occasion == Occasion.RESOLVED:
            usual = problem.policy.recovery.in_language(language).format(in_titles)
            title = diagnosis.recovery.in_language(language) or usual
        elif is_intended:
            title = wording.INTENDED.in_language(language).format(in_titles)

        item = cls(
            event=occasion,
            title=tidy(title, MAX_TITLE),
            repository=problem.repository.full_name,
            kind=problem.kind,
            subject=subject,
            path=problem.path,
            problem_id=problem.pk,
            owners=[tidy(owner, MAX_NAME) for owner in problem.responsible],
            is_assigned=bool(problem.assignee),
        )
        if occasion == Occasion.CLOSED and not is_intended:
            why = diagnosis.why_closed or wording.NOT_SEEN_TO_RECOVER
            item.details = [tidy(why.in_language(language), MAX_DETAIL)]
            item.error = tidy(diagnosis.error, MAX_DETAIL)  # its title alone may not say which one it was
        elif occasion not in CLOSINGS:
            item.details = _fitted(diagnosis.details(language), language)
            item.error = tidy(diagnosis.error, MAX_DETAIL)
            item.reason = tidy(diagnosis.reason.in_language(language), MAX_DETAIL)
            item.breaks = _what_it_breaks(diagnosis.breaks, language)
            item.next_step = tidy(diagnosis.next_step.in_language(language), MAX_NEXT_STEP)
        return item

    @classmethod
    def all_clear(cls, repositories: Sequence[str], language: str, is_for_some: bool = False) -> "Item":
        """A channel that takes only some owners' problems is not told that there are none at all."""
        sentence = wording.NONE_OF_YOURS if is_for_some else wording.ALL_CLEAR
        names = Text(listing(repositories), zh_listing(repositories)).in_language(language)
        return cls(Occasion.SUMMARY, sentence.in_language(language).format(names))

    @property
    def url(self) -> str:
        return absolute(self.path)

    @property
    def remarks(self) -> list[str]:
        return [line for line in self.details if line not in (self.error, self.reason)]

    @property
    def asks_for_its_owners(self) -> bool:
        """Good news and the digest interrupt nobody."""
        return self.event not in (*CLOSINGS, Occasion.DIGEST)


def _fitted(details: Sequence[str], language: str) -> list[str]:
    """A list that is cut short says so, or it would be taken for the whole."""
    lines = [tidy(line, MAX_DETAIL) for line in details]
    kept = len(lines)
    while len(lines) > MAX_DETAILS or sum(map(len, lines)) > MAX_ALL_DETAILS:
        kept -= 1
        lines = [*lines[:kept], wording.MORE_ON_PAGE.in_language(language)]
    return lines


def _what_it_breaks(breaks: Sequence[Breakage], language: str) -> list[str]:
    described = []
    for broken in breaks[:MAX_BREAKS]:
        name = tidy(broken.place, MAX_NAME)
        state = Text(f" ({broken.state.en})", f"（{broken.state.zh}）").in_language(language)
        described.append(name + tidy(state, MAX_NAME) if broken.state else name)

    if (more := len(breaks) - MAX_BREAKS) > 0:
        described.append(Text(f"and {more:,} more", f"另有 {more:,} 处").in_language(language))
    return described


@dataclass
class Message:
    items: list[Item]
    language: str = "en"

    def say(self, text: Text, *values: object) -> str:
        return text.in_language(self.language).format(*values)

    def labelled(self, label: Text, *values: str) -> str:
        return self.say(wording.LABELLED, self.say(label), self.say(wording.BETWEEN_NAMES).join(values))

    @property
    def is_list(self) -> bool:
        return len(self.items) > 1 or self.items[0].event in _OVERVIEWS

    @property
    def title(self) -> str:
        first = self.items[0]
        has_one_occasion = all(item.event == first.event for item in self.items)
        if has_one_occasion and first.event in _OVERVIEWS:
            return self.say(wording.OCCASIONS[first.event])
        if self.is_list:
            return self.say(wording.SEVERAL, len(self.items))
        return self.heading(first)

    @property
    def mood(self) -> Mood:
        if all(_is_good_news(item) for item in self.items):
            return Mood.GOOD
        if all(_is_information(item) for item in self.items):
            return Mood.PLAIN
        return Mood.BAD

    def heading(self, item: Item) -> str:
        occasion = wording.OCCASIONS[item.event]
        if item.event == Occasion.ASSIGNED and not item.is_assigned:
            occasion = wording.NEW_OWNER
        if self.say(occasion) and item.event not in _OVERVIEWS:
            return self.labelled(occasion, item.title)
        return item.title

    def lines(self, item: Item) -> list[str]:
        """What goes under the heading and the error."""
        lines = [item.reason] if item.reason else []
        lines.extend(item.remarks)
        if item.breaks:
            lines.append(self.labelled(wording.BREAKS, *item.breaks))
        if item.owners and item.event not in CLOSINGS:
            lines.append(self.labelled(wording.ASSIGNEE if item.is_assigned else wording.OWNER, *item.owners))
        if item.next_step:
            lines.append(self.labelled(wording.NEXT_STEP, item.next_step))
        return lines

    def origin(self, item: Item) -> str:
        """Its repository and kind. No stranger's text is in it."""
        policy = POLICIES.get(item.kind)
        kind = self.say(policy.name) if policy and item.event not in CLOSINGS else ""
        return " · ".join(filter(None, (item.repository, kind)))


def _is_good_news(item: Item) -> bool:
    return bool(item.kind) and item.event == Occasion.RESOLVED


def _is_information(item: Item) -> bool:
    return not item.kind or item.event in (Occasion.DIGEST, Occasion.TEST, Occasion.CLOSED, Occasion.BISECTED)
