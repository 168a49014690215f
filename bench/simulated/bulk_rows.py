"""The rows of the history that `bulk` loads."""

import random
from datetime import datetime, timedelta

import numpy as np
from django.utils import timezone

from bench.simulated.bulk_plan import (
    CATEGORIES,
    FAILURE_RATE,
    FLAKE_SHARE,
    FLAKY_TESTS,
    JOBS_A_RUN,
    LOGGED_METRICS,
    POOLS,
    REPOSITORIES,
    RERUN_AFTER,
    RERUN_IDS,
    RERUN_SHARE,
    SIGNATURES,
    STEP_NAMES,
    TEST_JOBS_A_RUN,
    TESTS_A_SESSION,
    WORKFLOWS,
    Fault,
    RunFacts,
    Shape,
    error_of_test,
    name_of_job,
    name_of_test,
    repository_of,
    tests_of,
    variant_of,
)
from bench.simulated.row_writer import Writer
from ciwatch.demo.world import sha_of
from ingest import models, names
from ingest.models.base import content_id
from ingest.parsers.identity import match_key
from ingest.results import passes
from ingest.results.series_continuity import id_of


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
