"""A history of facts, written straight into the database. The product's own analyses then run on them.

At scale 1: 90 days of 1,000,000 jobs in 100,000 runs of four repositories, 20,000 tests, 200,000 sessions of 500 tests,
10,000 benchmark series of 90 points, 24 pools and 48 machines. One job in 20 fails, and 2% of the tests are flaky.
Half of the failed jobs are run again, which comes on top of those numbers.
"""

from datetime import timedelta
from io import BytesIO

from django.core.management.color import no_style
from django.db import connection
from django.utils import timezone

from bench.simulated.bulk_plan import LOG_LINE, LOGGED_METRICS, REPOSITORIES, WORKFLOWS, Shape
from bench.simulated.bulk_rows import Loader
from ciwatch.management.catch_up import catch_up
from dashboards import kinds
from dashboards.turnaround.follow_ups import every_day
from ingest import models
from ingest.events import SeriesChanged, SessionsChanged, WorkflowChanged
from ingest.storage import raw
from ingest.work.keys import RepositoryKey, WorkflowKey
from ingest.work.queue import enqueue
from ingest.work.types import Piece, Stage
from ingest.work.wiring import emit, pipeline


def load(scale: float) -> None:
    areas = max(REPOSITORIES, round(40 * scale))
    store(Shape(runs=round(100_000 * scale), days=90, areas=areas, series=round(10_000 * scale), logged_points=90))
    analyse()
    _store_two_logs()


def store(shape: Shape) -> None:
    loader = Loader(shape)
    loader.catalogue()
    _load_runs(loader, shape.runs, shape.days)

    for series_id in range(1, shape.series + 1):
        loader.series(series_id)
        if series_id % 500 == 0:
            loader.out.flush()
    for metric in LOGGED_METRICS:
        loader.logged_series(metric)
    loader.out.flush()

    # Rows that come later take their ids from the database.
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), [models.Test, models.Session]):
            cursor.execute(statement)


def _load_runs(loader: Loader, runs: int, days: int) -> None:
    nightlies = min(WORKFLOWS // 2, runs / days / 2)
    for number in range(1, runs + 1):
        day, share_of_day = divmod((number - 1) * days / runs, 1)
        place = int(share_of_day * runs / days)
        if place < nightlies:  # the first runs of a day
            loader.run(number, loader.start + timedelta(days=day), nightly=place)
        else:
            loader.run(number, loader.start + timedelta(days=day + share_of_day), nightly=None)
        if number % 2000 == 0:
            loader.out.flush()


def _store_two_logs() -> None:
    """Of 100 KB and 100 MB, for the two newest jobs."""
    jobs = models.Job.objects.order_by("-id")[:2]
    for job, lines in zip(jobs, (1000, 10**6), strict=True):
        log = b"".join(LOG_LINE % (step, step * 7919) for step in range(lines))
        raw.put(job.raw_key, BytesIO(log))


def analyse() -> None:
    for repository in models.Repository.objects.all():
        span = timezone.now() - repository.since
        days = {(repository.since + timedelta(days=day)).date() for day in range(span.days + 2)}
        for roll_up in (kinds.ROLL_UP_QUEUE, kinds.ROLL_UP_FAILURES):
            enqueue(roll_up, Piece(RepositoryKey(repository.pk), repository.pk, parts=days))
        enqueue(kinds.TIME_PUSHES, *every_day(repository.pk))
        for workflow_id in repository.workflow_set.values_list("id", flat=True):
            enqueue(kinds.ROLL_UP_WORKFLOW, Piece(WorkflowKey(workflow_id), repository.pk, parts=days))
        enqueue(kinds.JUDGE_BRANCHES, Piece(RepositoryKey(repository.pk), repository.pk))

        variant_ids = set(repository.variant_set.values_list("id", flat=True))
        series_ids = set(repository.series_set.values_list("id", flat=True))
        emit(SessionsChanged(repository.pk, variant_ids), SeriesChanged(repository.pk, series_ids))
    for workflow in models.Workflow.objects.filter(pk__gt=WORKFLOWS):
        emit(WorkflowChanged(workflow.repository_id, workflow.pk))
    _gather_statistics()
    catch_up([kind for kind in pipeline().kinds if kind.stage == Stage.ANALYSE])
    _gather_statistics()


def _gather_statistics() -> None:
    """As autovacuum would have done meanwhile."""
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")
