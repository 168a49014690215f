"""A history of facts, written straight into the database. The product's own analyses then run on them.

At scale 1: 90 days of 1,000,000 jobs in 100,000 runs of four repositories, 20,000 tests, 200,000 sessions of 500 tests,
10,000 benchmark series of 90 points, 24 pools and 48 machines. One job in 20 fails, and 2% of the tests are flaky.
Half of the failed jobs are run again, which comes on top of those numbers.
"""

import json
import random
from collections import defaultdict
from datetime import datetime, timedelta
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.models import Field, Model
from django.utils import timezone

from ciwatch.demo.world import sha_of
from ciwatch.management.catch_up import catch_up
from dashboards import kinds
from dashboards.turnaround.follow_ups import every_day
from ingest import models, names
from ingest.events import SeriesChanged, SessionsChanged, WorkflowChanged
from ingest.models.base import content_id
from ingest.parsers.identity import match_key
from ingest.results import passes
from ingest.results.series_continuity import id_of
from ingest.storage import raw
from ingest.work.keys import RepositoryKey, WorkflowKey
from ingest.work.queue import enqueue
from ingest.work.types import Piece, Stage
from ingest.work.wiring import emit, pipeline

REPOSITORIES = 4
WORKFLOWS = 40  # for pushes and pull requests; as many again are nightlies, of which at most half run
JOBS_A_RUN = 10
TEST_JOBS_A_RUN = 2  # the shards of one variant
TESTS_A_SESSION = 500
SIGNATURES = 2000
POOLS = 24  # the first half are self-hosted
FAILURE_RATE = 0.05
FLAKY_TESTS = 10  # the first of each area
FLAKE_SHARE = 0.8  # of the failures; only these pass when they are run again
RERUN_SHARE = 0.5  # of the failed jobs
RERUN_AFTER = timedelta(minutes=30)
RERUN_IDS = 10**9  # added to the id of the job that is run again
LOGGED_METRICS = tuple(f"stage_{number}_runtime" for number in range(20))  # by the first workflow's first job
STEP_NAMES = ("Set up job", "Check out", "Install", "Test", "Upload", "Complete job")
CATEGORIES = ("test", "test", "test", "oom", "network", "build", "timeout")
LOG_LINE = b"2026-01-02T03:04:05.1234567Z \x1b[32m[rank0]\x1b[0m step %d loss 0.%d tokens/s 4096 and some more words\n"

Row = dict[str, Any]


class Shape(NamedTuple):
    runs: int
    days: int
    areas: int  # of tests; a session runs one
    series: int
    logged_points: int  # of each of LOGGED_METRICS


class RunFacts(NamedTuple):
    id: int
    workflow: int  # from 0
    repository_id: int
    created_at: datetime
    attempt: int = 1


class Fault(NamedTuple):
    """Why a job fails."""

    is_flake: bool
    signature_id: int
    test_id: int | None


def repository_of(number: int) -> int:
    """Workflows, areas and series are dealt to the repositories in turn."""
    return number % REPOSITORIES + 1


def tests_of(area: int) -> range:
    first = area * TESTS_A_SESSION + 1
    return range(first, first + TESTS_A_SESSION)


def name_of_test(test_id: int) -> str:
    area = (test_id - 1) // TESTS_A_SESSION
    return f"tests/area{area}/test_file{test_id // 20}.py::test_case_{test_id}"


def error_of_test(test_id: int) -> str:
    return f"RuntimeError: fault of kind {'abcdefghij'[test_id % 10]}"


def name_of_job(place: int) -> str:
    return f"test (shard {place + 1})" if place < TEST_JOBS_A_RUN else f"job-{place}"


def variant_of(workflow: int) -> int:
    """Tests, variants and logged series have the ids that reading gives them, so that a new log joins their history."""
    return content_id(repository_of(workflow), workflow + 1, names.family(name_of_job(0)), "")


class Writer:
    """Several times quicker than bulk_create."""

    def __init__(self) -> None:
        self.rows: dict[type[Model], list[Row]] = defaultdict(list)

    def add(self, model: type[Model], **values: Any) -> None:
        self.rows[model].append(values)

    @transaction.atomic
    def flush(self) -> None:
        for model, rows in self.rows.items():
            _insert(model, rows)
        self.rows.clear()


def _insert(model: type[Model], rows: list[Row]) -> None:
    fields = [field for field in model._meta.concrete_fields if not field.primary_key or field.attname in rows[0]]
    names = ", ".join(connection.ops.quote_name(field.column) for field in fields)
    table = f"{model._meta.db_table} ({names})"
    columns = [_column(field, rows) for field in fields]
    records = list(zip(*columns, strict=True))

    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            slots = ", ".join(["%s"] * len(fields))
            cursor.executemany(f"INSERT INTO {table} VALUES ({slots})", records)
        else:
            with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                for record in records:
                    copy.write_row(record)


def _column(field: Field, rows: list[Row]) -> list[object]:
    default = field.get_prep_value(field.get_default())  # in its stored form, as the rows give theirs
    values = [row.get(field.attname, default) for row in rows]
    if field.get_internal_type() == "JSONField":
        return [None if value is None else json.dumps(value) for value in values]
    if field.get_internal_type() == "DateTimeField":
        return [connection.ops.adapt_datetimefield_value(value) for value in values]
    return values


class Loader:
    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.out = Writer()
        self.now = timezone.now()
        self.start = self.now - timedelta(days=shape.days)
        self.set_ids: dict[tuple[int, int | None], int] = {}  # by area and failed test

        self.dice = random.Random(1)
        self.noise = np.random.default_rng(1)
        self.usual_durations = np.random.default_rng(2).integers(20, 150, TESTS_A_SESSION)

    def catalogue(self) -> None:
        for repository_id in range(1, REPOSITORIES + 1):
            self.out.add(
                models.Repository,
                id=repository_id,
                full_name=f"simulated/bulk-{repository_id}",
                since=self.start,
                added_at=self.start,
                listed_from=self.start,
                listed_until=self.now,
            )
        for workflow in range(2 * WORKFLOWS):
            self._workflow(workflow)
        for area in range(self.shape.areas):
            self._area(area)
        for signature_id in range(1, SIGNATURES + 1):
            category = self.dice.choice(CATEGORIES)
            text = f"RuntimeError: fault of kind {sha_of(signature_id)[:9]}"
            self.out.add(models.Signature, id=signature_id, category=category, text=text, generic=False)

    def _workflow(self, workflow: int) -> None:
        owner = {"repository_id": repository_of(workflow)}
        self.out.add(models.Workflow, id=workflow + 1, name=f"Workflow {workflow}", **owner)
        job = names.family(name_of_job(0))
        self.out.add(models.Variant, id=variant_of(workflow), workflow_id=workflow + 1, job=job, **owner)

    def _area(self, area: int) -> None:
        repository_id = repository_of(area)
        for test_id in tests_of(area):
            name = name_of_test(test_id)
            key = content_id(repository_id, match_key(name))
            self.out.add(models.Test, id=test_id, repository_id=repository_id, key=key, name=name)

    def _area_of(self, run: RunFacts, place: int) -> int:
        """One of its own repository's. Each area is run by several workflows."""
        areas = range(run.repository_id - 1, self.shape.areas, REPOSITORIES)
        return areas[(run.workflow // REPOSITORIES + place) % len(areas)]

    def run(self, number: int, at: datetime, nightly: int | None) -> None:
        pull = None
        if nightly is not None:
            event = "schedule"
        elif self.dice.random() < 0.7:
            event = "pull_request"
            pull = number // 50 + 1
        else:
            event = "push"

        workflow = number % WORKFLOWS if nightly is None else WORKFLOWS + nightly
        run = RunFacts(number, workflow, repository_of(workflow), at)
        faults = {place: self._fault(run, place) for place in range(JOBS_A_RUN)}
        for place, fault in faults.items():
            self._job(run, place, fault)

        if any(faults.values()) and self.dice.random() < RERUN_SHARE:
            run = run._replace(attempt=2, created_at=at + RERUN_AFTER)
            faults = {place: None if fault.is_flake else fault for place, fault in faults.items() if fault}
            for place, fault in faults.items():
                self._job(run, place, fault)

        self.out.add(
            models.Run,
            id=number,
            repository_id=run.repository_id,
            head_repository_id=run.repository_id,
            workflow_id=workflow + 1,
            number=number,
            title=f"Change {number}",
            event=event,
            branch=f"change-{pull}" if pull else "main",
            sha=sha_of(number // 8),
            on_default=not pull,
            pull_request=pull,
            attempt=run.attempt,
            status="completed",
            conclusion="failure" if any(faults.values()) else "success",
            has_jobs=True,
            created_at=at,
            updated_at=at + timedelta(hours=1),
        )

    def _fault(self, run: RunFacts, place: int) -> Fault | None:
        if self.dice.random() >= FAILURE_RATE:
            return None

        is_flake = self.dice.random() < FLAKE_SHARE
        if place >= TEST_JOBS_A_RUN:
            signature_id = min(SIGNATURES, int(self.dice.paretovariate(0.5)))  # a few errors are most of the failures
            return Fault(is_flake, signature_id, None)

        tests = tests_of(self._area_of(run, place))
        test_id = self.dice.choice(tests[:FLAKY_TESTS] if is_flake else tests)
        return Fault(is_flake, test_id % SIGNATURES + 1, test_id)

    def _job(self, run: RunFacts, place: int, fault: Fault | None) -> None:
        job_id = run.id * JOBS_A_RUN + place + (run.attempt - 1) * RERUN_IDS
        wait_s = int(self.dice.expovariate(1 / 600))
        duration_s = self.dice.randrange(60, 400)
        start = run.created_at + timedelta(seconds=wait_s)

        test_counts = {}
        if place < TEST_JOBS_A_RUN:
            self._session(run, self._area_of(run, place), job_id, start, fault)
            test_counts = {"tests_run": TESTS_A_SESSION, "tests_failed": int(bool(fault))}

        pool_number = (run.workflow + place) % POOLS
        if pool_number < POOLS // 2:
            pool = f"gpu,pool-{pool_number}"
            runner = f"machine-{pool_number // 2}-{self.dice.randrange(8)}"
        else:
            pool = f"ubuntu-{pool_number}"
            runner = f"GitHub Actions {job_id}"

        time = start.isoformat()
        self.out.add(
            models.Job,
            id=job_id,
            repository_id=run.repository_id,
            run_id=run.id,
            attempt=run.attempt,
            name=name_of_job(place),
            status="completed",
            conclusion="failure" if fault else "success",
            steps=[[number, name, "success", time, time] for number, name in enumerate(STEP_NAMES, 1)],  # as stored
            created_at=run.created_at,
            started_at=start,
            completed_at=start + timedelta(seconds=duration_s),
            wait_s=wait_s,
            duration_s=duration_s,
            setup_s=40,
            log_state="read",
            pool=pool,
            runner=runner,
            **test_counts,
        )
        if fault:
            self.out.add(
                models.Failure,
                job_id=job_id,
                repository_id=run.repository_id,
                signature_id=fault.signature_id,
                at=run.created_at,
                text="RuntimeError: fault",
                line=9,
            )

    def _session(self, run: RunFacts, area: int, job_id: int, at: datetime, fault: Fault | None) -> None:
        culprit = fault.test_id if fault else None
        noisy = self.usual_durations + self.noise.integers(-3, 4, TESTS_A_SESSION)
        durations = noisy.astype(np.uint8).tobytes()
        if culprit:
            durations = durations[1:]  # one for each pass
        self.out.add(
            models.Session,
            id=job_id,
            repository_id=run.repository_id,
            variant_id=variant_of(run.workflow),
            run_id=run.id,
            job_id=job_id,
            at=at,
            framework="pytest",
            complete=True,
            counts={"passed": len(durations)},
            executed=TESTS_A_SESSION,
            failed=int(bool(culprit)),
            unnamed_passes=0,
            passed_id=self._passed_set(area, culprit),
            durations=durations,
        )

        if fault and culprit:
            self.out.add(
                models.TestFailure,
                session_id=job_id,
                test_id=culprit,
                outcome="failed",
                position=0,
                signature_id=fault.signature_id,
                text=error_of_test(culprit),
                line=9,
            )

    def _passed_set(self, area: int, culprit: int | None) -> int:
        if (area, culprit) not in self.set_ids:
            passed = [test for test in tests_of(area) if test != culprit]
            packed, _durations = passes.pack(dict.fromkeys(passed))
            self.set_ids[area, culprit] = packed.pk
            self.out.add(models.TestSet, id=packed.pk, bitmap=packed.bitmap)
        return self.set_ids[area, culprit]

    def series(self, series_id: int) -> None:
        self.out.add(
            models.Series,
            id=series_id,
            repository_id=repository_of(series_id),
            benchmark=f"kernel_{series_id}",
            metric="time",
            unit="s",
            better="lower",
        )
        self._measure(series_id, self.shape.days, regresses=series_id % 100 == 1, group=series_id // 400)

    def logged_series(self, metric: str) -> None:
        parameters = {"job": names.family(name_of_job(0))}
        fields = {"repository_id": 1, "benchmark": "trainer", "metric": metric, "parameters": parameters, "unit": "s"}
        series_id = id_of(models.Series(**fields), hardware="")
        self.out.add(models.Series, id=series_id, better="lower", **fields)
        self._measure(series_id, self.shape.logged_points, regresses=metric == LOGGED_METRICS[0], group=-1)

    def _measure(self, series_id: int, points: int, regresses: bool, group: int) -> None:
        """The series of a group are measured at the same commits."""
        for point in range(points):
            value = self.dice.gauss(1, 0.01)
            if regresses and point > points - 20:
                value *= 1.1
            self.out.add(
                models.Measurement,
                series_id=series_id,
                at=self.start + (self.now - self.start) * (point + 0.5) / points,
                value=value,
                on_default=True,
                sha=sha_of("night", point, group),
                owner=-point,
            )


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
