from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from django.http import HttpRequest

from dashboards.branch import green_time, report
from dashboards.branch.grid import Grid
from dashboards.branch.models import Branch
from dashboards.branch.report import COLUMNS, BranchFilters
from dashboards.branch.rows import Line
from dashboards.branch.standing import BreakRow, CommitBrief, Standing, breaks_of, standing_of
from dashboards.branch.wording import JOB_SIGNS, Sign, style_of, verdict
from dashboards.kit.pages import Page, page
from dashboards.kit.scope import Scope
from dashboards.kit.tables import Table, paging
from ingest.models import LogState, PullRequest, Repository

PAGE_COMMITS = 25
OFFERED_BRANCHES = 50
ONSETS_IN_VIEW = 3
ONSETS_OPEN = 2  # more are one line each, so that the grid stays in view
JOBS_IN_VIEW = 3
_NOT_PULLED = f"{LogState.UNWANTED.label}."


class Onset(NamedTuple):
    """Jobs of a workflow that went red together."""

    first: BreakRow
    sign: Sign
    shown: Sequence[BreakRow]
    folded: Sequence[BreakRow]

    @property
    def job_count(self) -> int:
        return len(self.shown) + len(self.folded)


class Summary(NamedTuple):
    repository: Repository
    standing: Standing
    style: str
    sentence: str
    onsets: Sequence[Onset]
    more_onsets: Sequence[Onset]
    are_open: bool
    lacks_logs: bool


@page("branch")
def show_branch(request: HttpRequest, scope: Scope) -> Page:
    filters = BranchFilters.of(scope)
    asked = paging(request, COLUMNS, size=PAGE_COMMITS)
    lines = report.lines_of(scope, filters)
    workflow_ids = report.shown_workflows(scope, filters)
    every_workflow = report.shown_workflows(scope, BranchFilters())
    summaries = [_summary(scope, line, breaks_of(scope, line, every_workflow)) for line in lines]
    past_figure = green_time.headline(scope) if scope.is_past and not filters.branch else None
    if len(lines) != 1:
        return Page("branch/all.html", "Branch", {"summaries": summaries, "past_figure": past_figure})

    commits, total = report.page_of_commits(scope, lines, asked)
    rows = [dict(CommitBrief.of(commit), repository=scope.name(commit.repository_id)) for commit in commits]
    context = {"table": Table(request, asked, COLUMNS, rows, total, title=lines[0].branch)}
    if request.GET.get("csv") == context["table"].name:
        return Page("branch/all.html", "Branch", context)

    [line] = lines
    branches = Branch.objects.filter(repository_id=line.repository_id).order_by("-at")
    pulls = PullRequest.objects.filter(repository_id=line.repository_id, head_repository_id=line.repository_id)
    more = {
        "summary": summaries[0],
        "past_figure": past_figure,
        "grid": Grid(request, scope, report.results_of(commits, workflow_ids)),
        "signs": JOB_SIGNS.values(),
        "branches": branches.values_list("name", flat=True)[:OFFERED_BRANCHES],
        "pull": pulls.filter(head_branch=line.branch).order_by("-number").first() if filters.branch else None,
    }
    return Page("branch/branch.html", f"Branch {line.branch}", context | more)


def _summary(scope: Scope, line: Line, breaks: Sequence[BreakRow]) -> Summary:
    standing = standing_of(scope, line)
    together = defaultdict(list)
    lacks_logs = any(each.error.endswith(_NOT_PULLED) for each in breaks)
    for each in breaks:
        each.error = each.error.removesuffix(_NOT_PULLED)
        together[each.workflow_id, each.trigger, each.first_red_sha, each.last_green_sha, each.why].append(each)

    onsets = []
    for alike in together.values():
        onsets.append(Onset(alike[0], JOB_SIGNS[alike[0].state], alike[:JOBS_IN_VIEW], alike[JOBS_IN_VIEW:]))
    return Summary(
        repository=scope.visible[line.repository_id],
        standing=standing,
        style=style_of(standing),
        sentence=verdict(standing, breaks),
        onsets=onsets[:ONSETS_IN_VIEW],
        more_onsets=onsets[ONSETS_IN_VIEW:],
        are_open=len(onsets) <= ONSETS_OPEN,
        lacks_logs=lacks_logs,
    )
