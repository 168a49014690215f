"""The benchmarks' step in the pipeline."""

from dashboards.benchmarks import findings, trends
from ingest.models.base import batches
from ingest.work.keys import RepositoryKey
from ingest.work.types import Task

SERIES_AT_ONCE = 200  # each has thousands of points in memory


def analyse_series(task: Task[RepositoryKey]) -> None:
    for series_ids in batches(task.ids(), SERIES_AT_ONCE):
        trends.rebuild(series_ids)
    findings.publish_for(task.repository())
