"""Ninety days of facts, written straight into the database. The product's own analyses then run on them.

At scale 1: 1,000,000 jobs in 100,000 runs of four repositories, 20,000 tests, 200,000 sessions of 500 tests,
10,000 benchmark series of 90 points, 24 pools and 48 machines. One job in 20 fails, and 2% of the tests are flaky.
"""

import json
import random
from collections import defaultdict
from datetime import datetime, timedelta
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
from django.db import connection, transaction
from django.db.models import Field, Model
from django.utils import timezone

from ciwatch.demo.world import sha_of
from ciwatch.management.catch_up import catch_up
from dashboards import kinds
from ingest import models
from ingest.events import SeriesChanged, SessionsChanged, WorkflowChanged
from ingest.results import passes
from ingest.storage import raw
from ingest.work.keys import RepositoryKey
from ingest.work.queue import enqueue
from ingest.work.types import Piece, Stage
from ingest.work.wiring import emit, pipeline

DAYS = 90
REPOSITORIES = 4
WORKFLOWS = 40  # for pushes and pull requests; as many again are nightlies, of which at most half run
JOBS_A_RUN = 10
TEST_JOBS_A_RUN = 2
TESTS_A_SESSION = 500
SIGNATURES = 2000
POOLS = 24  # the first half are self-hosted
FAILURE_RATE = 0.05
STEP_NAMES = ("Set up job", "Check out", "Install", "Test", "Upload", "Complete job")
CATEGORIES = ("test", "test", "test", "oom", "network", "build", "timeout")
LOG_LINE = b"2026-01-02T03:04:05.1234567Z \x1b[32m[rank0]\x1b[0m step %d loss 0.%d tokens/s 4096 and some more words\n"

Row = dict[str, Any]


class RunFacts(NamedTuple):
    id: int
    workflow: int  # from 0
    repository_id: int
    created_at: datetime


def repository_of(number: int) -> int:
    """Workflows, variants and series are dealt to the repositories in turn."""
    return number % REPOSITORIES + 1


def tests_of(variant: int) -> range:
    first = variant * TESTS_A_SESSION + 1
    return range(first, first + TESTS_A_SESSION)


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
    def __init__(self, scale: float) -> None:
        self.out = Writer()
        self.now = timezone.now()
        self.start = self.now - timedelta(days=DAYS)
        self.variants = max(REPOSITORIES, round(40 * scale))
        self.set_ids: dict[tuple[int, int | None], int] = {}  # by variant and failed test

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
            name = f"Workflow {workflow}"
            self.out.add(models.Workflow, id=workflow + 1, repository_id=repository_of(workflow), name=name)
        for variant in range(self.variants):
            self._variant(variant)
        for signature_id in range(1, SIGNATURES + 1):
            category = self.dice.choice(CATEGORIES)
            text = f"RuntimeError: fault of kind {sha_of(signature_id)[:9]}"
            self.out.add(models.Signature, id=signature_id, category=category, text=text, generic=False)

    def _variant(self, variant: int) -> None:
        repository_id = repository_of(variant)
        self.out.add(models.Variant, id=variant + 1, repository_id=repository_id, workflow_id=variant + 1, job="test")
        for test_id in tests_of(variant):
            name = f"tests/area{variant}/test_file{test_id // 20}.py::test_case_{test_id}"
            self.out.add(models.Test, id=test_id, repository_id=repository_id, key=test_id, name=name)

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
        failures = [self._job(run, place) for place in range(JOBS_A_RUN)]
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
            attempt=1,
            status="completed",
            conclusion="failure" if any(failures) else "success",
            has_jobs=True,
            created_at=at,
            updated_at=at + timedelta(hours=1),
        )

    def _job(self, run: RunFacts, place: int) -> bool:
        """Returns whether it failed."""
        job_id = run.id * JOBS_A_RUN + place
        wait_s = int(self.dice.expovariate(1 / 600))
        duration_s = self.dice.randrange(60, 400)
        failed = self.dice.random() < FAILURE_RATE
        signature_id = min(SIGNATURES, int(self.dice.paretovariate(0.5)))  # a few errors are most of the failures
        start = run.created_at + timedelta(seconds=wait_s)

        test_counts = {}
        if place < TEST_JOBS_A_RUN:
            signature_id = self._session(run, job_id, start, failed)
            test_counts = {"tests_run": TESTS_A_SESSION, "tests_failed": int(failed)}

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
            attempt=1,
            name=f"job-{place}",
            status="completed",
            conclusion="failure" if failed else "success",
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
        if failed:
            self.out.add(
                models.Failure,
                job_id=job_id,
                repository_id=run.repository_id,
                signature_id=signature_id,
                at=run.created_at,
                text="RuntimeError: fault",
                line=9,
            )
        return failed

    def _session(self, run: RunFacts, job_id: int, at: datetime, failed: bool) -> int:
        """Returns the signature of its failure."""
        variant = run.workflow % self.variants
        tests = tests_of(variant)
        culprit = None
        if failed:
            flaky_tests = tests[:10]
            culprit = self.dice.choice(flaky_tests if self.dice.random() < 0.8 else tests)

        noisy = self.usual_durations + self.noise.integers(-3, 4, TESTS_A_SESSION)
        durations = noisy.astype(np.uint8).tobytes()
        if failed:
            durations = durations[1:]  # one for each pass
        self.out.add(
            models.Session,
            id=job_id,
            repository_id=run.repository_id,
            variant_id=variant + 1,
            run_id=run.id,
            job_id=job_id,
            at=at,
            framework="pytest",
            complete=True,
            counts={"passed": len(durations)},
            executed=TESTS_A_SESSION,
            failed=int(failed),
            unnamed_passes=0,
            passed_id=self._passed_set(variant, culprit),
            durations=durations,
        )

        signature_id = (culprit or 0) % SIGNATURES + 1
        if culprit:
            self.out.add(
                models.TestFailure,
                session_id=job_id,
                test_id=culprit,
                outcome="failed",
                position=0,
                signature_id=signature_id,
                text=f"RuntimeError: fault of kind {'abcdefghij'[culprit % 10]}",
                line=9,
            )
        return signature_id

    def _passed_set(self, variant: int, culprit: int | None) -> int:
        if (variant, culprit) not in self.set_ids:
            passed = [test for test in tests_of(variant) if test != culprit]
            packed, _durations = passes.pack(dict.fromkeys(passed))
            self.set_ids[variant, culprit] = packed.pk
            self.out.add(models.TestSet, id=packed.pk, bitmap=packed.bitmap)
        return self.set_ids[variant, culprit]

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
        regresses = series_id % 100 == 1
        for day in range(DAYS):
            value = self.dice.gauss(1, 0.01)
            if regresses and day > 70:
                value *= 1.1
            self.out.add(
                models.Measurement,
                series_id=series_id,
                at=self.start + timedelta(days=day + 0.5),
                value=value,
                on_default=True,
                sha=sha_of("night", day, series_id // 400),
                owner=-day,
            )


def load(scale: float) -> None:
    loader = Loader(scale)
    loader.catalogue()
    _load_runs(loader, round(100_000 * scale))

    series = range(1, round(10_000 * scale) + 1)
    for series_id in series:
        loader.series(series_id)
        if series_id % 500 == 0:
            loader.out.flush()
    loader.out.flush()

    _analyse(loader, series)
    _store_two_logs()


def _load_runs(loader: Loader, runs: int) -> None:
    nightlies = min(WORKFLOWS // 2, runs / DAYS / 2)
    for number in range(1, runs + 1):
        day, share_of_day = divmod((number - 1) * DAYS / runs, 1)
        place = int(share_of_day * runs / DAYS)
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


def _analyse(loader: Loader, series: range) -> None:
    days = {(loader.start + timedelta(days=day)).date() for day in range(DAYS + 1)}
    for repository in range(1, REPOSITORIES + 1):
        variants = set(models.Variant.objects.filter(repository_id=repository).values_list("id", flat=True))
        own = {id_ for id_ in series if repository_of(id_) == repository}
        for roll_up in (kinds.ROLL_UP_QUEUE, kinds.ROLL_UP_FAILURES):
            enqueue(roll_up, Piece(RepositoryKey(repository), repository, parts=days))
        emit(SessionsChanged(repository, variants), SeriesChanged(repository, own))
    for workflow in models.Workflow.objects.filter(pk__gt=WORKFLOWS):
        emit(WorkflowChanged(workflow.repository_id, workflow.pk))
    _gather_statistics()
    catch_up([kind for kind in pipeline().kinds if kind.stage == Stage.ANALYSE])
    _gather_statistics()


def _gather_statistics() -> None:
    """As autovacuum would have done over ninety days."""
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")
