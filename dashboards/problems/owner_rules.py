"""The owners that ciwatch.toml gives, and how the names of owners are compared."""

from collections.abc import Iterable
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BeforeValidator

from dashboards.findings.kinds import FindingKind
from ingest.config import OneOrMore, matches
from ingest.parsers.settings import Settings
from ingest.settings_file import Section

MAX_NAME = 200


def _owner_name(text: str) -> str:
    name = text.strip()
    has_separator = any(character.isspace() or character in ",;，、" for character in name)
    if not name.removeprefix("@") or has_separator or not name.isprintable() or len(name) > MAX_NAME:
        raise ValueError(f'{text[:60]!r} is not one owner; write "@acme/team", or a list such as ["@ann", "@bo"]')
    return name


def _lower_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


AnyCase = BeforeValidator(_lower_case)
Kinds = Annotated[tuple[Annotated[FindingKind, AnyCase], ...], OneOrMore]
OwnerNames = Annotated[tuple[Annotated[str, AfterValidator(_owner_name)], ...], OneOrMore]
Condition = Annotated[tuple[Annotated[str, AfterValidator(str.strip)], ...] | None, OneOrMore]


def plain_name(owner: str) -> str:
    """Equal for one owner as CODEOWNERS, the settings and a person may write it."""
    return owner.strip().removeprefix("@").lower()


def is_any_of(patterns: Iterable[str], owners: Iterable[str]) -> bool:
    plain_patterns = tuple(map(plain_name, patterns))
    return any(matches(plain_patterns, plain_name(owner)) for owner in owners)


class Affected(NamedTuple):
    """One thing that a problem breaks. Each may have an owner of its own."""

    repository: str
    kind: str
    subject: str
    workflow: str = ""
    job: str = ""
    test: str = ""


class OwnerRule(Settings):
    """Every condition that is set must hold."""

    owners: OwnerNames
    repositories: Condition = None
    workflows: Condition = None
    jobs: Condition = None
    tests: Condition = None
    pools: Condition = None
    runners: Condition = None
    benchmarks: Condition = None
    kinds: Kinds = tuple(FindingKind)

    def covers(self, affected: Affected) -> bool:
        subject_of_kind = {affected.kind: affected.subject}
        conditions = (
            (self.repositories, affected.repository),
            (self.workflows, affected.workflow),
            (self.jobs, affected.job),
            (self._test_patterns(), affected.test),
            (self.pools, subject_of_kind.get(FindingKind.POOL)),
            (self.runners, subject_of_kind.get(FindingKind.RUNNER)),
            (self.benchmarks, subject_of_kind.get(FindingKind.BENCHMARK) or subject_of_kind.get(FindingKind.STOPPED)),
        )
        all_hold = all(name and matches(patterns, name) for patterns, name in conditions if patterns is not None)
        return all_hold and affected.kind in self.kinds

    def _test_patterns(self) -> tuple[str, ...] | None:
        """A folder, a file, a class or a test also stands for all that is within it."""
        if self.tests is None:
            return None
        places = [pattern.removeprefix("./").strip("/") for pattern in self.tests]
        return tuple(place + within for place in (*places, *self.tests) for within in ("", "/*", "::*", ".*", "[*"))


OWNER_RULES = Section[tuple[OwnerRule, ...]]("owners", tuple[OwnerRule, ...], ())
