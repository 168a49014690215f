"""Recent pull requests. Each verdict is made as on its own page, so the two always agree."""

from datetime import datetime

from django.db.models import Exists, Max, OuterRef, Q
from pydantic import Field

from dashboards.kit import words
from dashboards.kit.reports import Paging, Report
from dashboards.kit.scope import Scope, link
from dashboards.training.report import newest_outcomes
from dashboards.training.shapes import Outcome
from dashboards.triage import changes
from dashboards.triage.report import Summary, report_on
from dashboards.turnaround.terms import PULL_REQUEST_EVENTS
from ingest.models import PullRequest, Repository, Run


class PullRow(Summary):
    repository: str
    number: int
    title: str
    author: str
    open: bool | None = Field(description="null if only its runs are known")
    last_run: datetime
    training: Outcome | None = Field(default=None, description="Of its last commit that was trained, if any was")

    @property
    def url(self) -> str:
        return link("pull", *self.repository.split("/"), self.number)


class PullsReport(Report):
    pulls: list[PullRow]
    unplaced_runs: int = Field(description="Runs of pull requests whose number is not known, which no row covers")

    @property
    def about_unplaced(self) -> str:
        if not self.unplaced_runs:
            return ""
        runs = words.count(self.unplaced_runs, "run")
        return f"Not listed: {runs} of pull requests in this window, for which GitHub gave no pull request’s number."

    def headline(self) -> str:
        return "" if self.total else self.about_unplaced

    def remarks(self) -> list[str]:
        return [self.about_unplaced] if self.total and self.unplaced_runs else []


def pulls(scope: Scope, paging: Paging) -> PullsReport:
    """Pull requests with their verdicts, the last to run first."""
    every = Run.objects.filter(repository_id__in=scope.ids, **scope.during("created_at")).exclude(conclusion="skipped")
    unplaced = every.filter(event__in=PULL_REQUEST_EVENTS, pull_request=None)
    runs = every.filter(pull_request__isnull=False)
    for word in paging.search.split():
        runs = runs.filter(_holding(word))

    recent = runs.values_list("repository_id", "pull_request").annotate(last_run=Max("created_at"))
    page = paging.of_query(recent.order_by("-last_run", "-pull_request"), renamed={"number": "pull_request"})
    trained = newest_outcomes(scope.ids, [number for _repository_id, number, _last_run in page])
    rows = []
    for repository_id, number, last_run in page:
        rows.append(_pull_row(scope.visible[repository_id], number, last_run, trained.get((repository_id, number))))
    return PullsReport(since=scope.since, total=recent.count(), pulls=rows, unplaced_runs=unplaced.count())


def _holding(word: str) -> Q:
    named = PullRequest.objects.filter(Q(title__icontains=word) | Q(author__icontains=word))
    of_run = named.filter(repository_id=OuterRef("repository_id"), number=OuterRef("pull_request"))
    wanted = Q(title__icontains=word) | Q(actor__icontains=word) | Q(Exists(of_run))
    number = word.removeprefix("#")
    if number.isdecimal() and len(number) < len(str(changes.LARGEST_PULL_REQUEST)):
        wanted |= Q(pull_request=int(number))
    return wanted


def _pull_row(repository: Repository, number: int, last_run: datetime, training: Outcome | None) -> PullRow:
    change = changes.of_pull_request(repository, number)
    report = report_on(change)
    return PullRow(
        repository=repository.full_name,
        number=number,
        title=change.title,
        author=change.pull.author if change.pull else change.every[-1].actor,
        open=change.pull.closed_at is None if change.pull else None,
        last_run=last_run,
        training=training,
        verdict=report.verdict,
        answer=report.answer,
        rerun_helps=report.rerun_helps,
    )
