"""Where alerts and the digest go. One environment variable is enough for a channel."""

import os
import re
from datetime import datetime, time, timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from dashboards.config import zone
from dashboards.findings.models import Finding, FindingKind
from ingest.config import OneOrMore, Patterns, Variable, matches
from ingest.parsers.settings import Settings
from ingest.settings_file import Section

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def _address(text: str) -> str:
    if not re.fullmatch(r"[^@\s,<>]+@[^@\s,<>]+", text.strip()):
        raise ValueError(f"{text!r} is no email address")
    return text.strip()


def _quiet_hours(text: str) -> str:
    try:
        start, end = (time.fromisoformat(part.strip().zfill(5)) for part in re.split("[-–]", text))
    except ValueError:
        raise ValueError('write quiet hours as "22:00-08:00"') from None
    return f"{start:%H:%M}-{end:%H:%M}"


Addresses = Annotated[tuple[Annotated[str, AfterValidator(_address)], ...], OneOrMore]
AnyCase = BeforeValidator(lambda text: text.strip().lower() if isinstance(text, str) else text)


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
    kinds: Annotated[tuple[Annotated[FindingKind, AnyCase], ...], OneOrMore] = tuple(FindingKind)
    min_percent: float = Field(default=0, ge=0)  # of a benchmark regression
    min_wait_minutes: float = Field(default=0, ge=0)
    quiet_hours: Annotated[str, AfterValidator(_quiet_hours)] | None = None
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

    def wants(self, finding: Finding) -> bool:
        least = {FindingKind.BENCHMARK.value: self.min_percent, FindingKind.POOL.value: self.min_wait_minutes}.get(
            finding.kind, 0
        )
        in_workflow = not finding.workflow or matches(self.workflows, finding.workflow)
        in_repository = matches(self.repositories, finding.repository.full_name)
        return finding.kind in self.kinds and in_repository and in_workflow and finding.weight >= least

    def quiet_until(self, now: datetime) -> datetime | None:
        if not self.quiet_hours:
            return None
        local, (start, end) = now.astimezone(zone()), map(time.fromisoformat, self.quiet_hours.split("-"))
        if not (start <= local.time() < end if start <= end else not end <= local.time() < start):
            return None
        return datetime.combine(local.date() + timedelta(days=local.time() >= end), end, zone())


def _distinct(channels: tuple[Channel, ...]) -> tuple[Channel, ...]:
    if len({channel.id for channel in channels}) < len(channels):
        raise ValueError("two channels have one name; give each its own `name`")
    return channels


class Recipients(Settings):
    to: Addresses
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


CHANNELS = Section[tuple[Channel, ...]]("channels", Annotated[tuple[Channel, ...], AfterValidator(_distinct)], ())
DIGEST = Section("digest", Digest, Digest())
WRITE_BACK = Section[tuple[WriteBack, ...]]("write_back", tuple[WriteBack, ...], ())

SECTIONS = (CHANNELS, DIGEST, WRITE_BACK)


def channels() -> dict[str, Channel]:
    configured = CHANNELS.get()
    defaults = [Channel(type="slack"), Channel(type="lark")]
    taken = {name for channel in configured for name in (channel.url_variable, channel.id)}
    implied = [
        each for each in defaults if os.environ.get(each.url_variable) and not {each.url_variable, each.id} & taken
    ]
    return {channel.id: channel for channel in (*implied, *configured)}


def digest_recipients() -> list[Recipients]:
    everyone = [address for address in re.split(r"[,;\s]+", os.environ.get("CIWATCH_DIGEST_TO", "")) if "@" in address]
    return [*DIGEST.get().recipients, *([Recipients.model_construct(to=tuple(everyone))] if everyone else [])]
