"""The verdicts on training, for the API and `ciwatch report`, and as other areas look them up."""

from collections.abc import Collection, Sequence
from datetime import datetime

from django.db.models import Q, QuerySet
from pydantic import BaseModel, Field

from dashboards.benchmarks.comparison import Compared
from dashboards.kit.reports import Column, Filters, Paging, Report
from dashboards.kit.scope import Scope, whole_number
from dashboards.training.models import TrainingVerdict
from dashboards.training.shapes import JudgedExperiment, ListedRun, Outcome
from ingest.errors import UserError
from ingest.models import Series
from ingest.models.base import batches
from ingest.parsers.patterns import Pattern
from ingest.wandb.experiments import PROJECT_PARAMETER
from ingest.wandb.placing import SHORT_SHA

_SHA = Pattern(r"[0-9a-f]{7,64}")


class TrainingFilters(Filters):
    pr: str = Field(default="", description="A pull request's number; the window then does not apply")
    commit: str = Field(default="", description="Or a tested commit, by seven digits or more")


class TrainingRow(BaseModel):
    repository: str
    pr: int
    commit: str | None = Field(description="The one that was trained; abbreviated if no more is known")
    requested_at: datetime
    outcome: Outcome
    answer: str
    conclusive: bool = Field(description="Every run gave a result, and every curve could be judged")
    waits_until: datetime | None = Field(description="For runs that have not appeared")
    run_ids: list[int] = Field(description="GitHub's runs that started it")
    experiments: list[JudgedExperiment]
    runs: list[ListedRun]


class TrainingReport(Report):
    commits: list[TrainingRow]


COLUMNS = (
    Column("pr", "Pull request", show=str),
    Column("commit", "Commit", show=lambda sha: (sha or "unknown")[:SHORT_SHA], sortable=False),
    Column("outcome", "Verdict", show=lambda outcome: outcome.text),
    Column("answer", "Answer", sortable=False),
    Column("requested_at", "Requested", numeric=True),
)


def training(scope: Scope, paging: Paging, filters: TrainingFilters) -> TrainingReport:
    """Whether pull requests moved their training curves: a row for each trained commit, newest first."""
    verdicts = _newest_first(TrainingVerdict.objects.filter(repository_id__in=scope.ids)).defer("plots")
    if filters.pr:
        verdicts = verdicts.filter(pull_request=whole_number(filters.pr.removeprefix("#"), "pr"))
    if filters.commit:
        if not _SHA.fullmatch(filters.commit.lower()):
            raise UserError(f"{filters.commit[:70]!r} is no commit; give at least seven digits of its hash.")
        verdicts = verdicts.filter(_at_commit(filters.commit.lower()))
    if not (filters.pr or filters.commit):
        verdicts = verdicts.filter(**scope.during("at"))
    for word in paging.search.split():
        verdicts = verdicts.filter(judged__answer__icontains=word)

    page = paging.of_query(verdicts, renamed={"pr": "pull_request", "requested_at": "at"})
    return TrainingReport(since=scope.since, total=verdicts.count(), commits=[_row(scope, each) for each in page])


def _row(scope: Scope, verdict: TrainingVerdict) -> TrainingRow:
    judged = verdict.judged
    return TrainingRow(
        repository=scope.visible[verdict.repository_id].full_name,
        pr=verdict.pull_request,
        commit=verdict.sha or None,
        requested_at=verdict.at,
        outcome=judged.outcome,
        answer=judged.answer,
        conclusive=judged.is_conclusive,
        waits_until=judged.waits_until,
        run_ids=judged.ci_run_ids,
        experiments=judged.experiments,
        runs=judged.runs,
    )


def _newest_first(verdicts: QuerySet[TrainingVerdict]) -> QuerySet[TrainingVerdict]:
    return verdicts.order_by("-at", "-sha", "id")


def _at_commit(sha: str) -> Q:
    return Q(sha__startswith=sha) | Q(sha=sha[:SHORT_SHA])


def of_pull_request(repository_id: int, number: int | None) -> list[TrainingVerdict]:
    """Newest first."""
    verdicts = TrainingVerdict.objects.filter(repository_id=repository_id, pull_request=number or 0)
    return list(_newest_first(verdicts).defer("plots"))


def of_commit(repository_id: int, sha: str) -> list[TrainingVerdict]:
    verdicts = TrainingVerdict.objects.filter(_at_commit(sha), repository_id=repository_id)
    return list(_newest_first(verdicts).defer("plots")[:1])


def newest_outcomes(repository_ids: Collection[int], numbers: Sequence[int]) -> dict[tuple[int, int], Outcome]:
    """By repository and pull request."""
    outcomes: dict[tuple[int, int], Outcome] = {}
    for batch in batches(numbers):
        verdicts = TrainingVerdict.objects.filter(repository_id__in=repository_ids, pull_request__in=batch)
        rows = _newest_first(verdicts).reverse().values_list("repository_id", "pull_request", "outcome")
        outcomes |= {(repository_id, number): Outcome(outcome) for repository_id, number, outcome in rows}
    return outcomes


def without_summaries(compared: Sequence[Compared]) -> list[Compared]:
    """A summary is one last step, compared without its seeds. Its verdict could contradict that of its curve."""
    summaries: set[int] = set()
    for batch in batches([row.series_id for row in compared]):
        series = Series.objects.filter(pk__in=batch, parameters__has_key=PROJECT_PARAMETER)
        summaries.update(series.values_list("pk", flat=True))
    return [row for row in compared if row.series_id not in summaries]
