"""Reading the stored runs and commits of a branch."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet

from dashboards.branch.models import BranchCommit, BranchRun
from dashboards.branch.terms import Sheet
from ingest.models import Repository
from ingest.models.base import batches

_IDS_A_SECOND = 2**30
_FIRST_RUNS = 40
_MORE_RUNS = 240
MOST_RUNS = 1000  # of a workflow, that are searched for the start of a break


def position_at(time: datetime, run_id: int = 0) -> int:
    """Two pushes can share a second, and then their runs' ids tell which came first."""
    return int(time.timestamp()) * _IDS_A_SECOND + run_id % _IDS_A_SECOND


def seconds_of(position: int) -> int:
    """Since the epoch."""
    return position // _IDS_A_SECOND


class Line(NamedTuple):
    """One branch of one repository."""

    repository_id: int
    branch: str

    @classmethod
    def of(cls, repository: Repository, branch: str = "") -> "Line":
        return cls(repository.pk, branch or repository.default_branch)

    def commits(self) -> QuerySet[BranchCommit]:
        return BranchCommit.objects.filter(repository_id=self.repository_id, branch=self.branch)

    def runs(self) -> QuerySet[BranchRun]:
        return BranchRun.objects.filter(repository_id=self.repository_id, branch=self.branch)

    def sheets_at(self, positions: Sequence[int]) -> dict[str, list[Sheet]]:
        """By commit, oldest first."""
        by_sha = defaultdict(list)
        for batch in batches(positions):
            for sheet in sorted(_sheets(self.runs().filter(position__in=batch)), key=_age):
                by_sha[sheet.sha].append(sheet)
        return by_sha

    def newest_sheets(self, workflow_id: int) -> Iterator[Sheet]:
        runs = BranchRun.objects.filter(workflow_id=workflow_id, branch=self.branch)
        runs = runs.order_by("-position", "-created_at", "-run_id")
        start, size = 0, _FIRST_RUNS
        while start < MOST_RUNS:
            sheets = _sheets(runs[start : start + size])
            yield from sheets
            if len(sheets) < size:
                return
            start, size = start + size, _MORE_RUNS


def _sheets(runs: QuerySet[BranchRun]) -> list[Sheet]:
    return list(map(Sheet._make, runs.values_list(*Sheet._fields)))


def _age(sheet: Sheet) -> tuple[datetime, int]:
    return sheet.created_at, sheet.run_id
