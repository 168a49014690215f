"""Folding random labels. `k3j9x` is one and `mac14` is not, and only their use tells them apart.

A label is folded while just one run has asked for it, and the job's kin are known to get a new label in each run.
Both follow from the jobs that are stored, and are weighed again as more arrive, so their order does not matter.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import date

from django.db import transaction

from ingest import names
from ingest.events import PoolsChanged, SessionsChanged
from ingest.models import Job, OneRunLabel, Run, Session
from ingest.models.base import batches, content_id
from ingest.pools import labels
from ingest.work.keys import Everything
from ingest.work.types import Task
from ingest.work.wiring import emit

# Kin get random labels once telling ones have come in this many runs, or there are this many.
TELLING_RUNS = 3
TELLING_LABELS = 12


def keep_folded(run_id: int, jobs: Mapping[int, Job]) -> None:
    """For jobs that GitHub has just reported again, with the labels that they asked for."""
    folded = OneRunLabel.objects.filter(run_id=run_id, is_folded=True)
    for label in folded.order_by("-folded_pool"):
        if job := jobs.get(label.job_id):
            job.pool = label.folded_pool


def fold_labels(task: Task[Everything]) -> None:
    """Across repositories, since they share pools. The parts are the runs whose jobs have changed."""
    for run_id in task.ids():
        with transaction.atomic():
            _fold_run(run_id)


def _fold_run(run_id: int) -> None:
    run = Run.objects.select_for_update(no_key=True).only("repository", "workflow").filter(pk=run_id).first()
    if not run:
        return

    stored = list(OneRunLabel.objects.filter(run=run))
    asked = {label.job_id: label.pool for label in stored}
    jobs_by_pool = defaultdict(list)
    for job in run.jobs.only("run", "name", "runner", "pool"):
        pool = labels.without_run_id(asked.get(job.pk, job.pool), run_id)  # an earlier release left the id in
        if job.pk in asked or pool != job.pool:  # any other keeps its pool, unless a label is folded below
            asked[job.pk] = pool
        jobs_by_pool[pool].append(job)

    current: list[OneRunLabel] = []
    for pool, jobs in jobs_by_pool.items():
        endings = list(labels.endings_of(pool))
        if not endings:
            continue
        rivals = list(OneRunLabel.objects.filter(pool=pool).exclude(run=run))
        stored += rivals
        if not (rivals or Job.objects.filter(pool=pool).exclude(run=run).exists()):
            current.extend(_label(run, job, pool, ending) for job in jobs for ending in endings)

    asked.update((label.job_id, label.pool) for label in stored if label.run_id != run_id)
    for batch in batches(stored):
        OneRunLabel.objects.filter(pk__in=[label.pk for label in batch]).delete()
    OneRunLabel.objects.bulk_create(current)

    for kin in _kin_of([*stored, *current]):
        asked.update(_judge(kin))
    _rename(asked)


def _label(run: Run, job: Job, pool: str, ending: labels.Ending) -> OneRunLabel:
    """A job's kin are those on machines that are named alike or, until it has a machine, its namesakes."""
    namesakes = content_id("job", run.workflow_id, names.family(job.name), ending.folded_pool)
    machine = job.runner.lower().replace(ending.text, labels.CHARACTER)
    first_word = machine.partition("-")[0] if "-" in machine else ""
    on_like_machines = content_id("machine", run.repository_id, first_word, ending.folded_pool)
    return OneRunLabel(
        job=job,
        run=run,
        pool=pool,
        folded_pool=ending.folded_pool,
        kin=on_like_machines if job.runner else namesakes,
        namesakes=namesakes,
        is_telling=ending.is_scrambled or machine == f"ec2-{labels.CHARACTER}",  # as ec2-github-runner names it
    )


def _kin_of(found: Collection[OneRunLabel]) -> set[int]:
    return {label.kin for label in found} | {label.namesakes for label in found}


def _judge(kin: int) -> dict[int, str]:
    """Returns the jobs whose labels are now judged otherwise, and the pool that each asked for."""
    is_folded = _get_random_labels(kin)
    misjudged = OneRunLabel.objects.filter(kin=kin, is_folded__in=[not is_folded])  # `in` lets SQLite use the index
    asked = dict(misjudged.values_list("job_id", "pool"))
    if asked:
        misjudged.update(is_folded=is_folded)
    return asked


def _get_random_labels(kin: int) -> bool:
    telling = OneRunLabel.objects.filter(is_telling=True).values_list("pool", "run_id").distinct()
    runs_by_pool = dict(telling.filter(kin=kin)[:TELLING_LABELS])
    runs_by_pool.update(telling.filter(namesakes=kin)[:TELLING_LABELS])
    return len(runs_by_pool) >= TELLING_LABELS or len(set(runs_by_pool.values())) >= TELLING_RUNS


def _rename(asked: Mapping[int, str]) -> None:
    """Give these jobs their folded pools, or else those that they asked for."""
    moved = list(_with_new_pools(asked))
    if not moved:
        return

    days: dict[int, set[date]] = defaultdict(set)
    variant_ids: dict[int, set[int]] = defaultdict(set)
    session_times = []
    for batch in batches(moved):
        # Jobs are stored under this lock, with the pools that they had when it was taken.
        runs = Run.objects.filter(pk__in={job.run_id for job in batch})
        list(runs.select_for_update(no_key=True).order_by("pk").values_list("pk"))
        Job.objects.bulk_update(batch, ["pool"])
        for job in batch:
            days[job.repository_id].add(job.created_on)
        sessions = Session.objects.filter(job__in=batch)
        for repository_id, variant_id, at in sessions.values_list("repository", "variant", "at"):
            variant_ids[repository_id].add(variant_id)
            session_times.append(at)

    for repository_id in days:
        emit(
            PoolsChanged(repository_id, days[repository_id]),
            SessionsChanged(repository_id, variant_ids[repository_id], since=min(session_times, default=None)),
        )


def _with_new_pools(asked: Mapping[int, str]) -> Iterator[Job]:
    for job_ids in batches(sorted(asked)):
        folded = OneRunLabel.objects.filter(job_id__in=job_ids, is_folded=True).order_by("-folded_pool")
        folded_pools = dict(folded.values_list("job_id", "folded_pool"))
        for job in Job.objects.filter(pk__in=job_ids).only("run", "repository", "created_at", "pool"):
            pool = folded_pools.get(job.pk, asked[job.pk])
            if pool != job.pool:
                job.pool = pool
                yield job
