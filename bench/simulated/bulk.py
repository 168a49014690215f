"""Ninety days of facts, written straight into the database. The product's own analyses then run on them.

At scale 1: 1,000,000 jobs in 100,000 runs of four repositories, 20,000 tests, 200,000 sessions of 500 tests,
10,000 benchmark series of 90 points, 24 pools and 48 machines. One job in 20 fails, and 2% of the tests are flaky.
"""

import json
import random
from collections import defaultdict
from datetime import datetime, timedelta
from io import BytesIO
from typing import Any

import numpy as np
from django.db import connection, transaction
from django.db.models import Model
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

DAYS, REPOSITORIES, JOBS_A_RUN, TESTS_A_SESSION = 90, 4, 10, 500
STEP_NAMES = ("Set up job", "Check out", "Install", "Test", "Upload", "Complete job")


class Writer:
    """Several times quicker than bulk_create."""

    def __init__(self) -> None:
        self.rows: dict[type[Model], list[dict[str, Any]]] = defaultdict(list)

    def add(self, model: type[Model], **values: Any) -> None:
        self.rows[model].append(values)

    @transaction.atomic
    def flush(self) -> None:
        for model, rows in self.rows.items():
            fields = [
                field for field in model._meta.concrete_fields if not field.primary_key or field.attname in rows[0]
            ]
            columns = [self._column(field, rows) for field in fields]
            table = f"{model._meta.db_table} ({', '.join(connection.ops.quote_name(field.column) for field in fields)})"
            with connection.cursor() as cursor:
                if connection.vendor == "sqlite":
                    cursor.executemany(
                        f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(fields))})",
                        list(zip(*columns, strict=True)),
                    )
                    continue
                with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                    for row in zip(*columns, strict=True):
                        copy.write_row(row)
        self.rows.clear()

    @staticmethod
    def _column(field: Any, rows: list[dict[str, Any]]) -> list[Any]:
        default, kind = field.get_default(), field.get_internal_type()
        values = [row.get(field.attname, default) for row in rows]
        if kind == "JSONField":
            return [None if value is None else json.dumps(value) for value in values]
        return list(map(connection.ops.adapt_datetimefield_value, values)) if kind == "DateTimeField" else values


class Loader:
    def __init__(self, scale: float) -> None:
        self.scale, self.dice, self.out, self.now = scale, random.Random(1), Writer(), timezone.now()
        self.start, self.variants = self.now - timedelta(days=DAYS), max(REPOSITORIES, round(40 * scale))
        self.sets: dict[tuple[int, int | None], int] = {}
        self.noise, self.usual = np.random.default_rng(1), np.random.default_rng(2).integers(20, 150, TESTS_A_SESSION)

    def catalogue(self) -> None:
        add, times = self.out.add, dict.fromkeys(("since", "added_at", "listed_from"), self.start)
        for repository in range(1, REPOSITORIES + 1):
            add(
                models.Repository,
                id=repository,
                full_name=f"simulated/bulk-{repository}",
                listed_until=self.now,
                **times,
            )
        for workflow in range(80):
            add(
                models.Workflow, id=workflow + 1, repository_id=workflow % REPOSITORIES + 1, name=f"Workflow {workflow}"
            )
        for variant in range(self.variants):
            owner = {"repository_id": variant % REPOSITORIES + 1}
            add(models.Variant, id=variant + 1, workflow_id=variant + 1, job="test", **owner)
            for test in self._tests(variant):
                add(
                    models.Test,
                    id=test,
                    key=test,
                    name=f"tests/area{variant}/test_file{test // 20}.py::test_case_{test}",
                    **owner,
                )
        for signature in range(1, 2001):
            category = self.dice.choice(("test", "test", "test", "oom", "network", "build", "timeout"))
            add(
                models.Signature,
                id=signature,
                category=category,
                text=f"RuntimeError: fault of kind {sha_of(signature)[:9]}",
                generic=False,
            )

    @staticmethod
    def _tests(variant: int) -> range:
        return range(variant * TESTS_A_SESSION + 1, (variant + 1) * TESTS_A_SESSION + 1)

    def run(self, number: int, at: datetime, nightly: int | None) -> None:
        workflow = number % 40 if nightly is None else 40 + nightly
        owner, dice = {"repository_id": workflow % REPOSITORIES + 1}, self.dice
        pull = number // 50 + 1 if nightly is None and dice.random() < 0.7 else None
        event = "pull_request" if pull else "push" if nightly is None else "schedule"
        red = [self._job(number, number * JOBS_A_RUN + n, workflow, at, owner) for n in range(JOBS_A_RUN)]
        self.out.add(
            models.Run,
            **owner
            | {
                "id": number,
                "workflow_id": workflow + 1,
                "number": number,
                "title": f"Change {number}",
                "event": event,
            },
            branch=f"change-{pull}" if pull else "main",
            sha=sha_of(number // 8),
            on_default=not pull,
            pull_request=pull,
            attempt=1,
            status="completed",
            conclusion="failure" if any(red) else "success",
            has_jobs=True,
            created_at=at,
            updated_at=at + timedelta(hours=1),
            head_repository_id=owner["repository_id"],
        )

    def _job(self, run: int, id_: int, workflow: int, at: datetime, owner: dict[str, int]) -> bool:
        dice, place = self.dice, id_ % JOBS_A_RUN
        pool, wait, seconds, failed = (
            (workflow + place) % 24,
            int(dice.expovariate(1 / 600)),
            dice.randrange(60, 400),
            dice.random() < 0.05,
        )
        start, signature = at + timedelta(seconds=wait), min(2000, int(dice.paretovariate(0.5)))
        if place < 2:
            signature = self._session(run, id_, workflow, start, failed, owner)
        steps = [[n, name, "success", start.isoformat(), start.isoformat()] for n, name in enumerate(STEP_NAMES, 1)]
        self.out.add(
            models.Job,
            **owner
            | {"id": id_, "run_id": run, "attempt": 1, "name": f"job-{place}", "status": "completed", "steps": steps},
            conclusion="failure" if failed else "success",
            created_at=at,
            started_at=start,
            wait_s=wait,
            completed_at=start + timedelta(seconds=seconds),
            duration_s=seconds,
            setup_s=40,
            log_state="read",
            pool=f"gpu,pool-{pool}" if pool < 12 else f"ubuntu-{pool}",
            runner=f"machine-{pool // 2}-{dice.randrange(8)}" if pool < 12 else f"GitHub Actions {id_}",
            **({"tests_run": TESTS_A_SESSION, "tests_failed": int(failed)} if place < 2 else {}),
        )
        if failed:
            self.out.add(
                models.Failure, job_id=id_, signature_id=signature, at=at, text="RuntimeError: fault", line=9, **owner
            )
        return failed

    def _session(self, run: int, job: int, workflow: int, at: datetime, failed: bool, owner: dict[str, int]) -> int:
        tests = self._tests(variant := workflow % self.variants)
        culprit = self.dice.choice(tests[:10] if self.dice.random() < 0.8 else tests) if failed else None
        if (variant, culprit) not in self.sets:
            packed, _ = passes.pack(dict.fromkeys(test for test in tests if test != culprit))
            self.sets[variant, culprit] = packed.pk
            self.out.add(models.TestSet, id=packed.pk, bitmap=packed.bitmap)
        durations = (self.usual + self.noise.integers(-3, 4, TESTS_A_SESSION)).astype(np.uint8).tobytes()[int(failed) :]
        self.out.add(
            models.Session,
            **owner
            | {"id": job, "variant_id": variant + 1, "run_id": run, "job_id": job, "at": at, "framework": "pytest"},
            complete=True,
            counts={"passed": len(durations)},
            executed=TESTS_A_SESSION,
            failed=int(failed),
            unnamed_passes=0,
            passed_id=self.sets[variant, culprit],
            durations=durations,
        )
        signature = (culprit or 0) % 2000 + 1
        if culprit:
            error = {
                "signature_id": signature,
                "text": f"RuntimeError: fault of kind {'abcdefghij'[culprit % 10]}",
                "line": 9,
            }
            self.out.add(models.TestFailure, session_id=job, test_id=culprit, outcome="failed", position=0, **error)
        return signature

    def series(self, id_: int) -> None:
        owner = id_ % REPOSITORIES + 1
        self.out.add(
            models.Series,
            id=id_,
            repository_id=owner,
            benchmark=f"kernel_{id_}",
            metric="time",
            unit="s",
            better="lower",
        )
        for day in range(DAYS):
            value = self.dice.gauss(1, 0.01) * (1.1 if id_ % 100 == 1 and day > 70 else 1)
            at = self.start + timedelta(days=day + 0.5)
            self.out.add(
                models.Measurement,
                series_id=id_,
                at=at,
                value=value,
                on_default=True,
                sha=sha_of("night", day, id_ // 400),
                owner=-day,
            )


def load(scale: float) -> None:
    loader, runs, series = Loader(scale), round(100_000 * scale), range(1, round(10_000 * scale) + 1)
    loader.catalogue()
    for number in range(1, runs + 1):
        day, within = divmod((number - 1) * DAYS / runs, 1)
        place = int(within * runs / DAYS)
        nightly = place if place < min(20, runs / DAYS / 2) else None  # the first runs of a day
        loader.run(number, loader.start + timedelta(days=day + (within if nightly is None else 0)), nightly)
        if number % 2000 == 0:
            loader.out.flush()
    for id_ in series:
        loader.series(id_)
        if id_ % 500 == 0:
            loader.out.flush()
    loader.out.flush()
    _analyse(loader, series)
    line = b"2026-01-02T03:04:05.1234567Z \x1b[32m[rank0]\x1b[0m step %d loss 0.%d tokens/s 4096 and some more words\n"
    for job, lines in zip(models.Job.objects.order_by("-id")[:2], (1000, 10**6), strict=True):
        raw.put(job.raw_key, BytesIO(b"".join(line % (n, n * 7919) for n in range(lines))))


def _analyse(loader: Loader, series: range) -> None:
    days = {(loader.start + timedelta(days=day)).date() for day in range(DAYS + 1)}
    for repository in range(1, REPOSITORIES + 1):
        variants = set(models.Variant.objects.filter(repository_id=repository).values_list("id", flat=True))
        own = {id_ for id_ in series if id_ % REPOSITORIES + 1 == repository}
        for roll_up in (kinds.ROLL_UP_QUEUE, kinds.ROLL_UP_FAILURES):
            enqueue(roll_up, Piece(RepositoryKey(repository), repository, parts=days))
        emit(SessionsChanged(repository, variants), SeriesChanged(repository, own))
    for workflow in models.Workflow.objects.filter(pk__gt=40):
        emit(WorkflowChanged(workflow.repository_id, workflow.pk))
    _gather_statistics()
    catch_up([kind for kind in pipeline().kinds if kind.stage == Stage.ANALYSE])
    _gather_statistics()


def _gather_statistics() -> None:
    """As autovacuum would have done over ninety days."""
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")
