"""The benchmarks' step in the pipeline."""

from dashboards.benchmarks import findings, trends
from dashboards.benchmarks.machines.witnesses import Witnesses
from dashboards.events import SeriesJudged
from ingest.models.base import batches
from ingest.work.keys import RepositoryKey
from ingest.work.types import Task
from ingest.work.wiring import emit

SERIES_AT_ONCE = 200  # each has thousands of points in memory


def analyse_series(task: Task[RepositoryKey]) -> None:
    repository = task.repository()
    witnesses = Witnesses()
    workflow_ids: set[int] = set()
    for series_ids in batches(task.ids(), SERIES_AT_ONCE):
        workflow_ids |= trends.rebuild(series_ids, witnesses)
    findings.publish_for(repository)
    emit(SeriesJudged(repository.pk, workflow_ids))
