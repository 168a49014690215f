"""Whose a problem is: by the settings' rules, else by CODEOWNERS for its tests' files, else for its workflows'."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from dashboards.findings.diagnosis import Breakage
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding
from dashboards.kit import words
from dashboards.problems.file_owners import FileOwners, Listed, file_owners
from dashboards.problems.owner_rules import OWNER_RULES, Affected, plain_name
from dashboards.problems.roots import is_root
from ingest.github import codeowners
from ingest.models import Repository, Workflow

MAX_OWNERS = 10
MAX_REASONS = 3
MAX_TEAMS = 3  # tests of more than so many fail for a reason that is none of theirs
WORKFLOW_FOLDER = ".github/workflows/"  # GitHub's own workflows have a path, but no file

_OF_ONE_TEST = (FindingKind.BROKEN, FindingKind.FLAKY)


class Ownership(NamedTuple):
    owners: list[str]
    reason: str


class _Claim(NamedTuple):
    owners: tuple[str, ...]
    reason: str


class Owners:
    """Of one repository's problems."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository

    def of(self, findings: Sequence[Finding]) -> Ownership:
        claims = []
        unruled_tests = set()
        is_of_machines = any(is_root(finding.kind) for finding in findings)  # so its tests are merely victims
        for finding in findings:
            for affected in _affected_by(finding, self.repository.full_name):
                if claim := _by_rule(affected):
                    claims.append(claim)
                elif affected.test and not is_of_machines:
                    unruled_tests.add(affected.test)

        if claims:
            by_tests = self._by_tests(self._listed(unruled_tests))
            return _ownership([*claims, *by_tests])
        return self._by_codeowners(findings, unruled_tests)

    def _by_codeowners(self, findings: Sequence[Finding], tests: set[str]) -> Ownership:
        of_workflows = [finding for finding in findings if not is_root(finding.kind)]
        places = [place for finding in of_workflows for place in _places_of(finding) if place.workflow]
        if not (tests or places):
            return Ownership([], "No owner rule covers it, and it has no file for CODEOWNERS to cover.")
        if not (self._files and self._files.path and not self._files.is_too_large):
            return Ownership([], f"No owner rule covers it, and {self._why_no_file()}.")

        listed_tests = self._listed(tests)
        if claims := self._by_tests(listed_tests):
            return _ownership(claims)

        disowned = [listed for listed in listed_tests if not listed.line.owners]
        claims = []
        for listed in self._listed_workflows(self._files, places):
            # A line that the tests were taken out of must not get them back through their workflow.
            if listed.line.owners and not any(listed.line.matches(test.file) for test in disowned):
                claims.append(self._claim(listed, "the workflow "))

        if claims:
            owners, reason = _ownership(claims)
            return Ownership(owners, f"Its tests point to no one owner. {reason}" if tests else reason)
        if disowned:
            return _ownership([self._claim(listed) for listed in disowned])
        return Ownership([], f"Neither an owner rule nor a line of {self._files.path} is known to cover it.")

    @cached_property
    def _files(self) -> FileOwners | None:
        """None until GitHub has answered. It is asked only once a problem needs this."""
        fetched_at = codeowners.fetched_at(self.repository)
        return file_owners(self.repository.pk, fetched_at) if fetched_at else None

    def _why_no_file(self) -> str:
        if self._files and self._files.is_too_large:
            return f"GitHub ignores {self._files.path}, which is 3 MB or more"
        if self._files:
            return "the repository has no CODEOWNERS file"
        if not codeowners.may_be_read(self.repository):
            return "the token needs Contents read to see CODEOWNERS"
        return "CODEOWNERS has not been fetched yet"

    def _listed(self, tests: set[str]) -> list[Listed]:
        if not (tests and self._files):
            return []
        return [listed for test in sorted(tests) if (listed := self._files.of_test(test))]

    def _by_tests(self, listed_tests: Sequence[Listed]) -> list[_Claim]:
        claims = [self._claim(listed) for listed in listed_tests if listed.line.owners]
        teams = {frozenset(claim.owners) for claim in claims}
        return claims if len(teams) <= MAX_TEAMS else []

    @cached_property
    def _workflows(self) -> list[Workflow]:
        workflows = Workflow.objects.filter(repository=self.repository, path__startswith=WORKFLOW_FOLDER)
        return list(workflows.order_by("id"))

    def _listed_workflows(self, files: FileOwners, places: Sequence[Breakage]) -> Iterator[Listed]:
        for place in places:
            if place.workflow_id:
                paths = [workflow.path for workflow in self._workflows if workflow.pk == place.workflow_id]
            else:  # two may have one name
                paths = [workflow.path for workflow in self._workflows if workflow.name == place.workflow]
            if listed := files.of_one_among(paths):
                yield listed

    def _claim(self, listed: Listed, noun: str = "") -> _Claim:
        line = f"Line {listed.line.number} of {self._files.path if self._files else ''}"
        return _Claim(listed.line.owners, f"{line} gives {noun}{listed.file} to {_named(listed.line.owners)}.")


def _places_of(finding: Finding) -> list[Breakage]:
    return finding.diagnosis.breaks or [Breakage(workflow=finding.workflow)]


def _affected_by(finding: Finding, repository: str) -> Iterator[Affected]:
    for place in _places_of(finding):
        for test in _telling_tests(finding) or [""]:
            yield Affected(repository, finding.kind, finding.subject, place.workflow, place.job, test)


def _telling_tests(finding: Finding) -> list[str]:
    """Where hundreds fail, the few that are named are merely the first."""
    diagnosis = finding.diagnosis
    if finding.kind not in _OF_ONE_TEST and diagnosis.test_count > 2 * len(diagnosis.tests):
        return []
    return [test.name for test in diagnosis.tests]


def _by_rule(affected: Affected) -> _Claim | None:
    for number, rule in enumerate(OWNER_RULES.get(), 1):
        if rule.covers(affected):
            return _Claim(rule.owners, f"Owner rule {number} gives it to {_named(rule.owners)}.")
    return None


def _named(owners: Sequence[str]) -> str:
    return words.listing(owners) or "nobody"


def _ownership(claims: Sequence[_Claim]) -> Ownership:
    """Whoever has most of what it breaks comes first."""
    times = Counter(claims)
    ranked = sorted(times, key=lambda claim: (-times[claim], claim.reason))

    by_plain_name: dict[str, str] = {}
    for claim in ranked:
        for owner in claim.owners:
            by_plain_name.setdefault(plain_name(owner), owner)

    reason_by_owners: dict[tuple[str, ...], str] = {}
    for claim in ranked:
        reason_by_owners.setdefault(claim.owners, claim.reason)
    reasons = list(reason_by_owners.values())[:MAX_REASONS]
    return Ownership(list(by_plain_name.values())[:MAX_OWNERS], " ".join(reasons))
