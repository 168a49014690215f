"""The report of problems by state and owner."""

from pydantic import Field

from dashboards.findings.models import ProblemQuerySet
from dashboards.kit.reports import Filters, Paging, Report
from dashboards.kit.scope import Scope
from dashboards.problems.lists import NOBODY, Listing, Lists
from dashboards.problems.rows import ProblemRow, row_of, suspicions
from ingest.errors import UserError

_STATES = ", ".join(listing for listing in Listing if listing != Listing.MINE)
_SORTED_AS = {"repository": "repository__full_name", "path": "area_path", "next_step": "diagnosis__next_step__en"}


class ProblemFilters(Filters):
    state: str = Field(default="", description=f"One of {_STATES}; open by default")
    owner: str = Field(default="", description=f"An assignee or an owner, or {NOBODY}")


class ProblemsReport(Report):
    problems: list[ProblemRow]

    def remarks(self) -> list[str]:
        return suspicions(self.problems)


def problems(scope: Scope, paging: Paging, filters: ProblemFilters) -> ProblemsReport:
    """The problems in one state, most harmful first. The window applies to the resolved ones, latest first."""
    listing = Listing.named(filters.state)
    if listing == Listing.MINE:
        raise UserError("Only the pages know who you are; filter by owner instead.")

    listed = Lists(scope, paging.search, filters.owner).of(listing)
    return ProblemsReport(since=scope.since, total=listed.count(), problems=page_of(listed, scope, paging))


def page_of(listed: ProblemQuerySet, scope: Scope, paging: Paging) -> list[ProblemRow]:
    return [row_of(problem, scope) for problem in paging.of_query(listed, _SORTED_AS)]
