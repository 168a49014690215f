"""How much a problem hurts."""

from collections.abc import Sequence
from typing import NamedTuple

from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Concern, Finding, Problem
from ingest.models import Repository


class Harm(NamedTuple):
    score: float
    reason: str
    concern: Concern


class Harms:
    """Of one repository's problems."""

    def __init__(self, repository: Repository) -> None:
        self.repository = repository

    def of(self, problem: Problem, findings: Sequence[Finding]) -> Harm:  # BRIDGE: still by kind
        rank = len(FindingKind) - FindingKind.values.index(problem.kind)
        return Harm(rank + problem.weight / (1 + problem.weight), "", Concern.ALERT)
