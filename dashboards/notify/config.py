"""Where alerts and the digest go. One environment variable is enough for a channel."""

import os
from collections.abc import Collection
from datetime import datetime, time, timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from dashboards.config import zone
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Problem
from dashboards.problems.owner_rules import AnyCase, Kinds, OwnerNames, is_any_of
from ingest.config import OneOrMore, Patterns, Variable, matches
from ingest.models import Repository
from ingest.parsers.patterns import Pattern
from ingest.parsers.settings import Settings
from ingest.settings_file import Section

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

BROWSER_PREFIX = "CIWATCH_STORED_"  # of the names under which Settings keeps a channel's secrets
_WRITES = ("nightly_issues", "pull_request_comments", "benchmark_status")

_SLACK_ID = Pattern(r"[UWS][A-Z0-9]{6,20}")
_LARK_ID = Pattern(r"\w[\w-]{0,63}")


def _address(text: str) -> str:
    address = text.strip()
    user, _, host = address.partition("@")
    has_separator = any(character.isspace() or character in "@,<>" for character in user + host)
    if not user or not host or has_separator:
        raise ValueError(f"{text!r} is no email address")
    return address


def _time_of_day(text: str) -> time:
    return time.fromisoformat(text.strip().zfill(len("08:00")))


def _quiet_hours(text: str) -> str:
    parts = text.replace("–", "-").split("-")
    try:
        start, end = map(_time_of_day, parts)
    except ValueError:
        raise ValueError('write quiet hours as "22:00-08:00"') from None
    return f"{start:%H:%M}-{end:%H:%M}"


def _slack_id(text: str) -> str:
    if not _SLACK_ID.fullmatch(text.strip()):
        raise ValueError("give a member's id, such as U012AB3CD, or a group's, such as SAZ94GDB8; names do not work")
    return text.strip()


def _lark_id(text: str) -> str:
    lark_id = text.strip()
    is_everyone_or_union_id = lark_id.lower() == "all" or lark_id.startswith("on_")
    if not _LARK_ID.fullmatch(lark_id) or is_everyone_or_union_id:
        raise ValueError("give one person's Open ID, which begins with ou_, or User ID; no other kind works")
    return lark_id


Address = Annotated[str, AfterValidator(_address)]
Addresses = Annotated[tuple[Address, ...], OneOrMore]
QuietHours = Annotated[str, AfterValidator(_quiet_hours)]


class Channel(Settings):
    type: Annotated[Literal["slack", "lark", "email", "webhook"], AnyCase]
    name: str = ""
    url_env: Variable | None = None
    secret_env: Variable | None = None
    to: Addresses = ()
    language: Annotated[Literal["en", "zh"], AnyCase] = "en"
    keyword: str = ""
    repositories: Patterns = ("*",)
    workflows: Patterns = ("*",)
    kinds: Kinds = tuple(FindingKind)
    owners: OwnerNames = ()
    unowned: bool = False  # with neither of these two, it takes everyone's
    mention: bool = True
    min_percent: float = Field(default=0, ge=0)  # of a benchmark regression
    min_wait_minutes: float = Field(default=0, ge=0)
    quiet_hours: QuietHours | None = None
    digest: bool = False

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.type == "email" and not self.to:
            raise ValueError("an email channel needs `to`")
        if self.type == "webhook" and not (self.url_env and self.secret_env):
            raise ValueError("a webhook needs url_env and secret_env")
        return self

    @property
    def id(self) -> str:
        return self.name or self.type

    @property
    def url_variable(self) -> str:
        return self.url_env or f"{self.type.upper()}_WEBHOOK_URL"

    @property
    def is_from_browser(self) -> bool:
        return self.url_variable.startswith(BROWSER_PREFIX)

    @property
    def address_in_words(self) -> str:
        return "its address in Settings" if self.is_from_browser else self.url_variable

    @property
    def routes_by_owner(self) -> bool:
        return bool(self.owners) or self.unowned

    def wants(self, problem: Problem, kinds: Collection[str]) -> bool:
        """`kinds` are those of its findings."""
        if not any(kind in self.kinds for kind in kinds):
            return False
        if not matches(self.repositories, problem.repository.full_name):
            return False
        if problem.workflows and not any(matches(self.workflows, name) for name in problem.workflows):
            return False
        return problem.weight >= self._least_weight(problem.kind) and self._wants_its_owners(problem)

    def _wants_its_owners(self, problem: Problem) -> bool:
        if not self.routes_by_owner or self.takes(problem.responsible):
            return True
        # A team that has heard of its problem still follows it once one person is given it.
        return self.id in problem.heard_by and self.takes(problem.owners)

    def takes(self, owners: Collection[str]) -> bool:
        return is_any_of(self.owners, owners) if owners else self.unowned

    def _least_weight(self, kind: str) -> float:
        if kind == FindingKind.BENCHMARK:
            return self.min_percent
        if kind == FindingKind.POOL:
            return self.min_wait_minutes
        return 0

    def quiet_until(self, now: datetime) -> datetime | None:
        """The end of the quiet hours, if `now` is within them."""
        if not self.quiet_hours:
            return None

        start, end = map(_time_of_day, self.quiet_hours.split("-"))
        local = now.astimezone(zone())
        has_started = local.time() >= start
        has_ended = local.time() >= end

        spans_midnight = start > end
        if spans_midnight and has_started:
            tomorrow = local.date() + timedelta(days=1)
            return datetime.combine(tomorrow, end, zone())
        if (has_started or spans_midnight) and not has_ended:
            return datetime.combine(local.date(), end, zone())
        return None


def _distinct(channels: tuple[Channel, ...]) -> tuple[Channel, ...]:
    names = {channel.id for channel in channels}
    if len(names) < len(channels):
        raise ValueError("two channels have one name; give each its own `name`")
    return channels


class Mention(Settings):
    owner: OwnerNames  # several, if one owner goes by several names
    slack: Annotated[tuple[Annotated[str, AfterValidator(_slack_id)], ...], OneOrMore] = ()
    lark: Annotated[tuple[Annotated[str, AfterValidator(_lark_id)], ...], OneOrMore] = ()

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.slack or self.lark):
            raise ValueError("a mention needs an id for `slack` or `lark`")
        return self

    def ids_in(self, channel_type: str) -> tuple[str, ...]:
        return {"slack": self.slack, "lark": self.lark}.get(channel_type, ())


class Recipients(Settings):
    to: Addresses
    owners: OwnerNames = ()
    repositories: Patterns = ("*",)


class Digest(Settings):
    day: Annotated[Literal[DAYS], AnyCase] = "monday"  # type: ignore[valid-type]
    hour: int = Field(default=9, ge=0, le=23)
    recipients: tuple[Recipients, ...] = ()


class WriteBack(Settings):
    repositories: Patterns
    nightly_issues: bool = False
    issue_title: str = "{workflow} is failing"
    issue_labels: Patterns = ("ci-failure",)
    pull_request_comments: bool = False
    benchmark_status: bool = False
    rerun: bool = False
    rerun_workflows: Patterns = ("*",)
    rerun_times: int = Field(default=1, ge=1, le=5)  # for each run
    # These hold for each repository, in any 24 hours.
    rerun_gpu_hours: float = Field(default=10, ge=0, le=10**6)
    rerun_count: int = Field(default=10, ge=0, le=10_000)
    rerun_count_per_author: int = Field(default=3, ge=0, le=10_000)  # and for each pull request
    rerun_fork_share: float = Field(default=0.5, ge=0, le=1)  # of the hours and the count, for all forks together


DistinctChannels = Annotated[tuple[Channel, ...], AfterValidator(_distinct)]

CHANNELS = Section[tuple[Channel, ...]]("channels", DistinctChannels, ())
MENTIONS = Section[tuple[Mention, ...]]("mentions", tuple[Mention, ...], ())
DIGEST = Section("digest", Digest, Digest())
WRITE_BACK = Section[tuple[WriteBack, ...]]("write_back", tuple[WriteBack, ...], ())

SECTIONS = (CHANNELS, MENTIONS, DIGEST, WRITE_BACK)


def channels() -> dict[str, Channel]:
    """By id. One from the browser gives way to any other of its name."""
    by_id = channels_set_outside()
    for channel in CHANNELS.in_browser():
        by_id.setdefault(channel.id, channel)
    return by_id


def channels_set_outside() -> dict[str, Channel]:
    """By id: those that a variable alone sets up, and then those of ciwatch.toml."""
    configured = CHANNELS.in_file()
    taken = set()
    for channel in configured:
        taken.add(channel.id)
        taken.add(channel.url_variable)

    by_id = {}
    for implied in (Channel(type="slack"), Channel(type="lark")):
        is_configured = implied.id in taken or implied.url_variable in taken
        if os.environ.get(implied.url_variable) and not is_configured:
            by_id[implied.id] = implied

    for channel in configured:
        by_id[channel.id] = channel
    return by_id


def digest_recipients() -> list[Recipients]:
    groups = list(DIGEST.get().recipients)
    if addresses := recipients_in_environment():
        groups.append(Recipients.model_construct(to=addresses))
    return groups


def recipients_in_environment() -> tuple[str, ...]:
    listed = os.environ.get("CIWATCH_DIGEST_TO", "")
    entries = listed.replace(",", " ").replace(";", " ").split()
    return tuple(entry for entry in entries if "@" in entry)


def write_backs_for(repository: Repository) -> list[WriteBack]:
    """What the file turns on or off for a repository, no entry from the browser turns on."""
    name = repository.full_name
    entries = [entry for entry in WRITE_BACK.in_file() if matches(entry.repositories, name)]
    decided = {write: False for entry in entries for write in _WRITES if write in entry.model_fields_set}
    for entry in WRITE_BACK.in_browser():
        if matches(entry.repositories, name):
            entries.append(entry.model_copy(update=decided))
    return entries
