"""Whose a problem is."""

from collections.abc import Sequence
from typing import NamedTuple

from dashboards.findings.models import Finding, Problem
from ingest.models import Repository


class Ownership(NamedTuple):
    owners: list[str]
    reason: str


class Owners:
    """Of one repository's problems."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository

    def of(self, problem: Problem, findings: Sequence[Finding]) -> Ownership:  # BRIDGE: nobody yet
        return Ownership([], "")
