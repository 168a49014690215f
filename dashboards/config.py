"""The sections of ciwatch.toml that shape figures and findings."""

from typing import Annotated, Literal
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field

from dashboards.node_rules import NodeRule
from ingest.config import Patterns, matches
from ingest.parsers.settings import Settings
from ingest.parsers.types import Better
from ingest.settings_file import Section


def _zone_name(name: str) -> str:
    """As the time zone database spells it."""
    known = {zone.lower(): zone for zone in available_timezones()}
    wanted = name.strip().lower()
    if wanted not in known:
        raise ValueError(f"{name!r} is no time zone; use a name such as Asia/Shanghai or America/Los_Angeles")
    return known[wanted]


class Pool(Settings):
    match: Patterns
    name: str = ""  # pools with one name are merged
    gpu: bool | None = None
    gpus: int | None = Field(default=None, ge=0)
    price: float | None = Field(default=None, ge=0)  # for an hour of one runner
    wait_minutes: float | None = Field(default=None, gt=0)
    slots: int | None = Field(default=None, ge=1, le=100_000)  # one-job runners that can run at once


class Benchmark(Settings):
    match: Patterns
    better: Better | None = None
    min_change_percent: float = Field(default=2, ge=0)
    at_least: float | None = None
    at_most: float | None = None
    alert: bool = True


def _plain_word(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _plain_patterns(patterns: tuple[str, ...]) -> tuple[str, ...]:
    """A name that is copied from a web page may bring other kinds of space."""
    plain = tuple(" ".join(pattern.split()) for pattern in patterns)
    if not (plain and all(plain)):
        raise ValueError("give a workflow's name, or its file's")
    return plain


class WorkflowImportance(Settings):
    match: Annotated[Patterns, AfterValidator(_plain_patterns)]  # its name, or its file's
    repositories: Patterns = ("*",)
    importance: Annotated[Literal["critical", "tests", "housekeeping", "ignored"], BeforeValidator(_plain_word)]

    def covers(self, repository: str, name: str, path: str) -> bool:
        spellings = (" ".join(name.split()), path, path.rpartition("/")[2])
        return matches(self.repositories, repository) and any(matches(self.match, each) for each in spellings)


class QuarantinePolicy(Settings):
    automatic: bool = False
    repositories: Patterns = ("*",)
    max_tests: int = Field(default=10, ge=0, le=1000)  # that it keeps in, in each repository
    min_flakes: int = Field(default=3, ge=2)
    never: Patterns = ()

    def covers(self, repository: str) -> bool:
        return self.automatic and matches(self.repositories, repository)


def _tables(value: object) -> object:
    if not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        raise ValueError("begin each rule with [[nodes]], in double brackets, and give it a `pattern`")
    return value


TIME_ZONE = Section("time_zone", Annotated[str, AfterValidator(_zone_name)], "UTC")
CURRENCY = Section("currency", str, "$")
POOLS = Section[tuple[Pool, ...]]("pools", tuple[Pool, ...], ())
NODES = Section[tuple[NodeRule, ...]]("nodes", Annotated[tuple[NodeRule, ...], BeforeValidator(_tables)], ())
BENCHMARKS = Section[tuple[Benchmark, ...]]("benchmarks", tuple[Benchmark, ...], ())
WORKFLOWS = Section[tuple[WorkflowImportance, ...]]("workflows", tuple[WorkflowImportance, ...], ())
QUARANTINE = Section("quarantine", QuarantinePolicy, QuarantinePolicy())

SECTIONS = (TIME_ZONE, CURRENCY, POOLS, NODES, BENCHMARKS, WORKFLOWS, QUARANTINE)


def zone() -> ZoneInfo:
    return ZoneInfo(TIME_ZONE.get())
