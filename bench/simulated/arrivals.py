"""New jobs on top of a bulk history, each taken through the real pipeline from its stored log."""

import json
import os
import random
import time
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import time_machine
from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from bench.simulated import bulk, bulk_plan
from ciwatch.database import migrate
from ciwatch.demo import downloads, world
from ciwatch.demo.output import Case, pytest_step
from ciwatch.demo.server import SimulatedGitHub
from dashboards.benchmarks.models import Trend
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding
from dashboards.flaky.models import finding_key
from dashboards.kinds import REPLAY_FLEETS
from ingest import events
from ingest.models import Job, LogState, Repository, Run, Work
from ingest.parsers.types import Step
from ingest.storage import raw
from ingest.work.claims import Claim
from ingest.work.queue import pending
from ingest.work.types import Priority
from ingest.work.watchdog import Watchdog
from ingest.work.wiring import emit
from ingest.work.worker import Worker

HISTORY_ENDS = datetime(2026, 6, 17, 22, tzinfo=UTC)  # late, so that the day to be added up again is nearly full
FLAKY_TEST = bulk_plan.tests_of(0)[0]
BETWEEN_JOBS = timedelta(seconds=20)


class Timing(NamedTuple):
    findings_s: float  # until every finding is published and announced
    by_kind: dict[str, float]


class _TimedWorker(Worker):
    """One process does every piece, one after the other."""

    def time(self, arrive: Callable[[], None]) -> Timing:
        self.by_kind: dict[str, float] = defaultdict(float)
        self.findings_at = started = time.perf_counter()
        arrive()
        while pending().exists():
            if failed := Work.objects.exclude(error="").first():
                raise RuntimeError(f"{failed.kind} failed: {failed.error}")
            self.drain()
        return Timing(self.findings_at - started, dict(self.by_kind))

    def _try(self, claim: Claim, watchdog: Watchdog) -> None:
        started = time.perf_counter()
        super()._try(claim, watchdog)
        ended = time.perf_counter()
        self.by_kind[claim.kind] += ended - started
        if claim.kind != REPLAY_FLEETS.name:  # it makes no finding, and counts only where it holds up other work
            self.findings_at = ended


def _steps(fails: bool, dice: random.Random) -> list[world.Step]:
    metrics = [f"  {name} = {dice.gauss(1, 0.01):.4f}" for name in bulk_plan.LOGGED_METRICS]
    cases = [Case(bulk_plan.name_of_test(test_id), 0.5) for test_id in bulk_plan.tests_of(0)]
    if fails:
        cases[0].error = bulk_plan.error_of_test(FLAKY_TEST)
    return [world.Step("Train", 5, ["***** train metrics *****", *metrics]), pytest_step(cases)]


def _store_job(event: str, fails: bool) -> None:
    """A run of one job on a long-lived machine, as fetching leaves it."""
    run_id = Run.objects.aggregate(last=Max("id"))["last"] + 1
    dice = random.Random(run_id)
    remote = world.Job(bulk_plan.name_of_job(0), timezone.now(), _steps(fails, dice), f"machine-0-{dice.randrange(8)}")
    pull = run_id if event == "pull_request" else None

    run = Run(
        id=run_id,
        repository=Repository.objects.get(pk=1),
        head_repository_id=1,
        workflow_id=bulk_plan.WORKFLOWS + 1 if event == "schedule" else 1,
        event=event,
        branch=f"change-{pull}" if pull else "main",
        sha=world.sha_of("new", run_id),
        on_default=not pull,
        pull_request=pull,
        attempt=1,
        status="completed",
        conclusion=remote.conclusion,
        has_jobs=True,
        created_at=remote.created,
        updated_at=remote.completed,
    )
    steps = enumerate(remote.timed_steps(), 1)
    job = Job(
        id=run_id * bulk_plan.JOBS_A_RUN,
        run=run,
        repository_id=1,
        attempt=1,
        name=remote.name,
        status="completed",
        conclusion=remote.conclusion,
        steps=[Step(number, step.name, step.conclusion, start, end) for number, (step, start, end) in steps],
        created_at=remote.created,
        started_at=remote.started,
        completed_at=remote.completed,
        wait_s=int(remote.wait_s),
        duration_s=(remote.completed - remote.started).seconds,
        pool="gpu,pool-0",
        runner=remote.runner,
        log_state=LogState.STORED,
    )
    raw.put(job.raw_key, BytesIO(downloads.log(remote, "")))
    with transaction.atomic():
        run.save(force_insert=True)
        job.save(force_insert=True)
        emit(events.RunStored(run), events.JobsStored(run, {job.created_on}), events.RunFinished(run))
        emit(events.JobBytesStored(job, Priority.NEW_RUN))


def _poll() -> None:
    emit(events.Polled(Repository.objects.get(pk=1)))


# In this order, so that no branch fails twice running, and every failure is a flake.
ARRIVALS: dict[str, Callable[[], None]] = {
    "a pull request's job fails": partial(_store_job, "pull_request", fails=True),
    "a pull request's job passes": partial(_store_job, "pull_request", fails=False),
    "a push's job fails": partial(_store_job, "push", fails=True),
    "a push's job passes": partial(_store_job, "push", fails=False),
    "a nightly's job fails": partial(_store_job, "schedule", fails=True),
    "a nightly's job passes": partial(_store_job, "schedule", fails=False),
    "a poll brings nothing": _poll,
}


def prepare(shape: bulk_plan.Shape) -> None:
    migrate()
    with time_machine.travel(HISTORY_ENDS):
        bulk.store(shape)
        bulk.analyse()


def measure_into(path: str, rounds: int) -> None:
    migrate()
    Path(path).write_text(json.dumps(measure(rounds)))


def measure(rounds: int) -> dict[str, list[Timing]]:
    """A first round is not counted: it warms the process, and asks for the old workflow files."""
    Work.objects.all().delete()  # the questions that all the other nightlies have for GitHub
    newest = Run.objects.latest("created_at").created_at
    worker = _TimedWorker(rests=False)
    remote = world.World()
    remote.repository(Repository.objects.get(pk=1).full_name)  # with nothing in it

    timings: dict[str, list[Timing]] = {name: [] for name in ARRIVALS}
    with time_machine.travel(newest) as clock, SimulatedGitHub(remote) as github:
        os.environ["GITHUB_API_URL"] = github.url
        for _ in range(1 + rounds):
            for name, arrive in ARRIVALS.items():
                clock.shift(BETWEEN_JOBS)
                timings[name].append(worker.time(arrive))

    _check_that_the_jobs_were_judged()
    return {name: found[1:] for name, found in timings.items()}


def _check_that_the_jobs_were_judged() -> None:
    """A job that had not joined the history would be quick for the wrong reason."""
    last_red = Job.objects.filter(conclusion="failure", attempt=1).latest("id")
    flake = Finding.objects.get(key=finding_key(FLAKY_TEST), is_open=True)
    if not last_red.sessions.filter(
        variant=bulk_plan.variant_of(bulk_plan.WORKFLOWS), at__lte=flake.evidence_at
    ).exists():
        raise RuntimeError("The last failure did not reach the flaky test's finding.")

    of_nightlies = Finding.objects.filter(kind__in=(FindingKind.NIGHTLY, FindingKind.UNSTEADY))
    if not of_nightlies.filter(evidence_at__gte=last_red.created_at).exists():
        raise RuntimeError("The last red night made no finding.")

    measured = Trend.objects.filter(series__benchmark="trainer")
    if measured.filter(last_at__gt=last_red.created_at).count() != measured.count():
        raise RuntimeError("The last job's results did not join their series.")
