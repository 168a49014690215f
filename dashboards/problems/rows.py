"""A problem as lists, Today and the API give it."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import BaseModel, Field

from dashboards.findings.kinds import POLICIES, FindingKind
from dashboards.findings.models import Problem, State
from dashboards.kit.scope import Scope


class ProblemRow(BaseModel):
    id: int
    key: str = Field(description="Of the finding that leads it")
    kind: str
    state: State
    repository: str
    repository_id: int
    title: str
    error: str | None = Field(description="As the log has it")
    reason: str | None = Field(description="The likely one")
    suspicion: str | None = Field(default=None, description="What stands out among its suspects")
    details: list[str] = Field(description="The error, the reason and what changed, as plain lines")
    next_step: str
    path: str = Field(description="The page of its nightly, test, pool or series")
    problem_path: str = Field(description="Its own page")
    workflows: list[str]
    began_at: datetime
    resolved_at: datetime | None
    weight: float = Field(description="Its size, among problems of its kind")
    harm: float = Field(description="It only orders the problems, and has no unit")
    harm_reason: str
    owners: list[str] = Field(description="Its assignee, or else whom the settings or CODEOWNERS name")
    assignee: str | None
    silence: str | None = Field(description="acknowledged or muted, while that holds; a resolved one can be either")
    silent_until: datetime | None
    issue_url: str | None

    @property
    def kind_name(self) -> str:
        return FindingKind(self.kind).label

    @property
    def look(self) -> str:
        return POLICIES[self.kind].look


def row_of(problem: Problem, scope: Scope) -> ProblemRow:
    diagnosis = problem.diagnosis
    changes = diagnosis.changes or {}
    return ProblemRow(
        id=problem.pk,
        key=problem.key,
        kind=problem.kind,
        state=problem.state,
        repository=scope.name(problem.repository_id),
        repository_id=problem.repository_id,
        title=problem.title,
        error=diagnosis.error or None,
        reason=diagnosis.reason.en or None,
        suspicion=str(changes["suspicion"]) if changes.get("stands_out") else None,
        details=details_of(problem),
        next_step=diagnosis.next_step.en,
        path=problem.area_path,
        problem_path=problem.path,
        workflows=problem.workflows,
        began_at=problem.began_at,
        resolved_at=None if problem.is_open else problem.changed_at,
        weight=problem.weight,
        harm=problem.harm,
        harm_reason=problem.harm_reason,
        owners=problem.responsible,
        assignee=problem.assignee or None,
        silence=problem.silence if problem.is_silenced else None,
        silent_until=problem.silent_until if problem.is_silenced else None,
        issue_url=problem.issue_url if problem.issue_url and scope.sees_everything else None,
    )


def suspicions(rows: Sequence[ProblemRow]) -> list[str]:
    return [f"{row.repository}, {row.title}: {row.suspicion}" for row in rows if row.suspicion]


def details_of(problem: Problem) -> list[str]:
    lines = problem.diagnosis.details()
    changed = str((problem.diagnosis.changes or {}).get("sentence", ""))
    if changed and not any(changed.lower() in line.lower() for line in lines):
        lines.append(f"What changed: {changed}.")
    return lines
