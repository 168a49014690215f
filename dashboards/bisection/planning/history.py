"""What stored runs tell a plan: how much they vary, what they usually test, and what one costs."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from statistics import median

from django.db.models import Q, QuerySet

from dashboards.benchmarks.machines.allowance import machines_of_series, on_reference
from dashboards.benchmarks.models import ChangeKind, LevelChange, Trend
from dashboards.benchmarks.series import default_points
from dashboards.bisection.planning.commits import Range
from dashboards.bisection.planning.targets import NOT_TIED, jobs_of_leg
from dashboards.bisection.search.noise import Failing, Levels
from dashboards.bisection.terms import Kind, Target, Usage, short
from dashboards.kit.scope import Scope
from dashboards.queue.pools import Pools
from ingest.errors import UserError
from ingest.models import Job, Repository, Run, Session, TestFailure, Workflow
from ingest.models.base import content_id
from ingest.models.files import FileOrigin
from ingest.names import is_hosted
from ingest.parsers.identity import match_key
from ingest.results import files
from ingest.results.measurement_rows import values_of
from ingest.results.origin import Origin

RUNS_BEFORE = 60
RUNS_SINCE = 20
MOST_FLAKE_RATE = 0.4  # beyond it, runs would say next to nothing
PRICED_RUNS = 5
LEVEL_POINTS = 10  # on each side of the change
LEAST_POINTS = 5  # for a spread of their own
MAD_TO_DEVIATION = 1.4826


def _runs(workflow: Workflow) -> QuerySet[Run]:
    return Run.objects.filter(workflow=workflow, on_default=True, has_jobs=True)


def _broke_at(workflow: Workflow, target: Target, bad_sha: str, found: Range) -> datetime | None:
    """From then on, runs have the bad commit."""
    on_bad = _runs(workflow).filter(sha=bad_sha).order_by("created_at").first()
    if not on_bad and found.ended_at:
        return found.ended_at
    run = on_bad or Run.objects.filter(jobs=target.example_job_id or 0).first()
    return run.created_at if run else None


def failing(workflow: Workflow, target: Target, good_sha: str, bad_sha: str, found: Range) -> Failing:
    """It also tells the target what its job usually tests. A run inside the range may or may not have the break."""
    runs = _runs(workflow).values_list("id", flat=True)
    broke_at = _broke_at(workflow, target, bad_sha, found)
    earlier = runs.filter(created_at__lt=broke_at) if broke_at else runs
    if found.began_at:
        earlier = earlier.filter(Q(created_at__lt=found.began_at) | Q(sha=good_sha))
    before = jobs_of_leg(workflow.pk, target.job, list(earlier.order_by("-created_at")[:RUNS_BEFORE]))
    later = runs.filter(created_at__gte=broke_at).order_by("created_at")[:RUNS_SINCE] if broke_at else []
    since = _outcomes(workflow, target, jobs_of_leg(workflow.pk, target.job, list(later)))
    _note_habit(target, before)

    # An earlier break in the same way is one event, however long it lasted.
    spells = [is_bad for is_bad, _same in groupby(_outcomes(workflow, target, before))]
    passes = _outcomes(workflow, target, before).count(False)
    flakes = spells.count(True)
    while since and not since[-1]:  # those may follow a mend
        since.pop()
    if since and broke_at == found.ended_at:  # a commit may land well after it was made
        since = since[since.index(True) :]
    return Failing(
        flake_rate=min(flakes / (flakes + passes), MOST_FLAKE_RATE) if passes else 0,
        failures_seen=max(1, since.count(True)),
        passes_seen=since.count(False),
    )


def _by_attempt(jobs: Sequence[Job]) -> list[list[Job]]:
    """Oldest first."""
    attempts = defaultdict(list)
    for job in jobs:
        attempts[job.run.created_at, job.run_id, job.attempt].append(job)
    return [attempts[key] for key in sorted(attempts)]


def _outcomes(workflow: Workflow, target: Target, jobs: Sequence[Job]) -> list[bool]:
    """Whether it was bad, for each attempt that failed in the same way or passed."""
    failures = TestFailure.objects.filter(session__run_id__in={job.run_id for job in jobs}).exclude(outcome="passed")
    same_way = Q(signature_id__in=target.signature_ids) if target.signature_ids else Q()
    if target.test:
        same_way &= Q(test__key=content_id(workflow.repository_id, match_key(target.test)))
    bad_ids = set(failures.filter(same_way).values_list("session__job_id", flat=True)) if same_way else set()

    def is_bad(job: Job) -> bool:
        if job.pk in bad_ids or target.kind == Kind.TEST:
            return job.pk in bad_ids
        if target.signature_ids:
            return job.cause is not None and job.cause.signature_id in target.signature_ids
        in_same_step = any(step.name == target.step and step.conclusion == "failure" for step in job.steps)
        return job.conclusion == "failure" and (in_same_step or not target.step)

    outcomes = []
    for attempt in _by_attempt(jobs):
        if any(map(is_bad, attempt)):
            outcomes.append(True)
        elif all(job.conclusion == "success" for job in attempt):
            outcomes.append(False)
    return outcomes


def _note_habit(target: Target, before: Sequence[Job]) -> None:
    attempts = _by_attempt([job for job in before if job.attempt == 1])
    green = [jobs for jobs in attempts if all(job.conclusion == "success" for job in jobs)][-PRICED_RUNS:]
    counts = [count for jobs in green if (count := sum(job.tests_run or 0 for job in jobs))]
    target.usual_tests = round(median(counts)) if counts else 0
    target.test_steps = sorted({step for jobs in green for job in jobs for step in job.notes.test_steps})

    if example := Job.objects.filter(pk=target.example_job_id or 0).select_related("run").first():
        shards = jobs_of_leg(example.run.workflow_id, target.job, [example.run_id])
        sessions = Session.objects.filter(job__in=[job for job in shards if job.attempt == example.attempt])
        target.usual_skips = sum(counts.get("skipped", 0) for counts in sessions.values_list("counts", flat=True))


def was_red_at(workflow: Workflow, target: Target, sha: str) -> bool:
    run_ids = list(_runs(workflow).filter(sha=sha).values_list("id", flat=True)[:RUNS_SINCE])
    attempts = _by_attempt(jobs_of_leg(workflow.pk, target.job, run_ids))
    return bool(attempts) and all(any(job.conclusion == "failure" for job in jobs) for jobs in attempts)


def levels(target: Target, good_sha: str, bad_sha: str) -> Levels:
    series_id = target.series_id or 0
    _check_tied(target)
    measured = on_reference(machines_of_series(series_id), default_points([series_id]).get(series_id, []))
    points = [point for point in measured if point.value is not None]
    shas = [point.sha for point in points]
    changes = LevelChange.objects.filter(series_id=series_id).order_by("-at")
    change = changes.filter(sha=bad_sha).first()
    if not change and not (good_sha in shas and bad_sha in shas):
        change = changes.filter(kind=ChangeKind.REGRESSION, is_open=True).first()
        if not change:
            raise UserError(
                f"{target.series} has no open regression, and was not measured at both {short(good_sha)} and "
                f"{short(bad_sha)}; give two commits at which it was."
            )

    if change:
        first_bad = last_good = next((place for place, point in enumerate(points) if point.at >= change.at), 0)
    else:
        first_bad = shas.index(bad_sha)
        last_good = len(shas) - shas[::-1].index(good_sha)
    before = [point.value or 0 for point in points[:last_good][-LEVEL_POINTS:]]
    after = [point.value or 0 for point in points[first_bad:][:LEVEL_POINTS]]
    good, bad = (change.before, change.after) if change else (median(before), median(after))
    if good == bad:
        raise UserError(f"{target.series} is the same at both commits, so a run could not be called good or bad.")

    deviations = [abs(value - good) for value in before] + [abs(value - bad) for value in after]
    own = MAD_TO_DEVIATION * median(deviations) if len(deviations) >= LEAST_POINTS else abs(bad - good) / 3
    noise = Trend.objects.filter(pk=series_id).values_list("noise", flat=True).first()
    return Levels(good=good, bad=bad, spread=max(own, noise or 0))


def _check_tied(target: Target) -> None:
    """A job's values may come from files that are not GitHub's."""
    job = Job.objects.filter(pk=target.example_job_id or 0).select_related("run", "environment").first()
    if not job:
        return
    origin = Origin.of_job(job, hardware=job.environment.facts.get("gpu_model", "") if job.environment else "")
    for file in job.files.filter(stored=True).exclude(origin=FileOrigin.ARTIFACT):
        if values_of(target.series_id or 0, origin, files.read_stored(file).metrics):
            source = "a bucket" if file.origin == FileOrigin.BUCKET else "a linked file"
            raise UserError(f"The value of {target.series} {NOT_TIED.format(source)}")


def pools_of(repository: Repository) -> Pools:
    return Pools(Scope.of({"repo": repository.full_name, "since": "365d"}))


def usage(workflow: Workflow, target: Target) -> Usage:
    """Of the whole workflow, since a dispatch runs all its jobs. A red run may have stopped short, or hung."""
    runs = _runs(workflow).filter(event=target.event, attempt=1).order_by("-created_at")
    pools = pools_of(workflow.repository)
    found = Usage()
    for conclusion in ("success", "failure"):
        by_run = defaultdict(list)
        run_ids = list(runs.filter(conclusion=conclusion).values_list("id", flat=True)[:PRICED_RUNS])
        for job in Job.objects.filter(run_id__in=run_ids, duration_s__isnull=False).defer("steps", "notes"):
            by_run[job.run_id].append(job)
        if not by_run:
            continue

        gpu_s = median(sum(pools.gpu_seconds(job.pool, job.duration_s or 0) for job in own) for own in by_run.values())
        raw_names = {job.pool for own in by_run.values() for job in own}
        found.gpu_s = max(found.gpu_s or 0, gpu_s)
        found.run_s = max(found.run_s or 0, median(map(_span_s, by_run.values())))
        found.is_partial |= any(map(pools.are_gpus_assumed, raw_names))
        scarce = {name for name in raw_names if pools.of(name).gpu} or raw_names
        found.pools = sorted({*found.pools, *(name for name in scarce if name and not is_hosted(name, ""))})
    if found.is_partial and not found.gpu_s:
        found.gpu_s = None
    return found


def _span_s(jobs: Sequence[Job]) -> float:
    ended_at = max(job.completed_at or job.created_at for job in jobs)
    return (ended_at - min(job.created_at for job in jobs)).total_seconds()
