"""The report on one pull request or commit. Its page, its comment and the command all render it."""

from datetime import date
from typing import NamedTuple

from pydantic import BaseModel, Field

from dashboards.kit.reports import EVERY_ROW, Filters, Paging, Report
from dashboards.kit.scope import Scope, today, whole_number
from dashboards.triage import answer, changes
from dashboards.triage.answer import STANDING_TEXT, Standing
from dashboards.triage.changes import Change
from dashboards.triage.green import answer_without_failures
from dashboards.triage.items import Item, items_of
from dashboards.triage.last_results import last_results
from ingest.errors import UserError

_LOOKS = {Standing.UNCLEAR: "missed", Standing.NOT_NEW: "flaky"}  # the others have badges of their own name


class TriageFilters(Filters):
    pr: str = Field(default="", description="A pull request's number")
    commit: str = Field(default="", description="Or a commit, by seven digits or more")


class Cause(NamedTuple):
    """Failures with one reason."""

    first: Item
    items: list[Item]


class ErrorGroup(NamedTuple):
    """Failures with one error."""

    first: Item  # the most pressing
    causes: list[Cause]


class Summary(BaseModel):
    verdict: Standing
    answer: str
    rerun_helps: bool | None = Field(
        description="Whether a re-run is likely to turn it green; null if unknown or green"
    )

    @property
    def verdict_text(self) -> str:
        return STANDING_TEXT[self.verdict]

    @property
    def look(self) -> str:
        return _LOOKS.get(self.verdict, self.verdict)


class TriageReport(Summary, Report):
    repository: str
    pr: int | None
    commit: str | None = Field(description="The one that is judged: a pull request's newest")
    baseline: bool = Field(description="False if the default branch had no run to compare with")
    failures: list[Item]

    def headline(self) -> str:
        return self.answer

    @property
    def errors(self) -> list[ErrorGroup]:
        by_error: dict[object, dict[str, list[Item]]] = {}
        for item in self.failures:
            by_error.setdefault(answer.error_key(item), {}).setdefault(item.reason, []).append(item)

        groups = []
        for by_reason in by_error.values():
            causes = [Cause(items[0], items) for items in by_reason.values()]
            groups.append(ErrorGroup(causes[0].first, causes))
        return groups


def triage(scope: Scope, paging: Paging, filters: TriageFilters) -> TriageReport:
    """Whose the failures of a pull request or a commit are."""
    return report_on(_asked_change(scope, filters), paging)


def report_on(change: Change, paging: Paging = EVERY_ROW) -> TriageReport:
    runs = change.judged
    jobs = last_results(change)
    items = items_of(change, jobs)
    said = answer.answer_for(runs, jobs, items) if items else answer_without_failures(change, jobs)

    found = [item for item in items if paging.finds(item.job, item.test or "", item.error, item.label)]
    return TriageReport(
        since=_first_day(change),
        total=len(found),
        repository=change.repository.full_name,
        pr=change.number,
        commit=next(iter(change.commits), None),
        verdict=said.standing,
        answer=said.text,
        rerun_helps=answer.rerun_helps(items),
        baseline=answer.has_baseline(items),
        failures=paging.of_list(found),
    )


def _first_day(change: Change) -> date:
    return min((run.created_at.date() for run in change.judged), default=today())


def _asked_change(scope: Scope, filters: TriageFilters) -> Change:
    if bool(filters.pr) == bool(filters.commit):
        raise UserError("Say what to judge: either a pull request (pr), or a commit.")
    if len(scope.repositories) != 1:
        raise UserError("Say which repository it is in, with repo: OWNER/REPO.")
    (repository,) = scope.repositories.values()

    if filters.pr:
        change = changes.of_pull_request(repository, whole_number(filters.pr.removeprefix("#"), "pr"))
    elif changes.SHA.fullmatch(filters.commit.lower()):
        change = changes.of_commit(repository, filters.commit.lower())
    else:
        raise UserError(f"{filters.commit[:70]!r} is no commit; give at least seven digits of its hash.")

    if not (change.every or change.pull):
        what = f"pull request {change.number}" if filters.pr else f"commit {filters.commit}"
        raise UserError(f"No run is known for {what} in {repository.full_name}; check it, or `sync` further back.")
    return change
