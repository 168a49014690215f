"""Fetching one run: its jobs, its earlier attempts, and its state while it is going."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from ingest.errors import NotYet, Unavailable
from ingest.events import RunFinished
from ingest.github import client, watching
from ingest.github.job_pages import JobPages
from ingest.github.job_rows import store_jobs
from ingest.github.odd_jobs import JOBS_LAG
from ingest.github.payloads import RunPayload, parsed
from ingest.github.run_rows import store_attempts, store_runs
from ingest.models import Attempt, Run, Watch
from ingest.work import kinds
from ingest.work.keys import RunKey
from ingest.work.queue import enqueue
from ingest.work.types import Piece, Priority, Task
from ingest.work.wiring import emit

SETTLES_WITHIN = timedelta(hours=1)  # for which a finished run's unfinished jobs are asked for again
RECENT = timedelta(days=1)


def refresh_run(task: Task[RunKey]) -> None:
    """For a run that is still going, or that a webhook mentioned. An answer that has not changed is free."""
    repository = task.repository()
    run_id = task.key.run_id
    row = Run.objects.filter(pk=run_id)
    going = row.exclude(status="completed")
    its_jobs = Piece(task.key, repository.pk, task.priority)

    etag = Watch.objects.filter(pk=run_id).values_list("run_etag", flat=True).first() or ""
    try:
        reply = client.get(f"{repository.api_path}/actions/runs/{run_id}", etag)
    except client.Refused as refusal:
        if not refusal.is_gone:
            raise
        with transaction.atomic():
            # It was deleted while going, so it will never finish.
            if going.update(status="completed", conclusion="stale"):
                enqueue(kinds.FETCH_JOBS, its_jobs)
        return

    now = timezone.now()
    with transaction.atomic():
        if not reply.unchanged:
            store_runs(repository, parsed([reply.data], RunPayload))
        going.filter(updated_at__lt=now - watching.LONGEST_RUN).update(status="completed", conclusion="stale")
        if going.exists():
            asked = {"run_etag": etag if reply.unchanged else reply.etag, "run_asked_at": now}
            Watch.objects.update_or_create(run_id=run_id, defaults=asked)
        if row.filter(has_jobs=False).exists():  # its jobs move on even while the run looks the same
            enqueue(kinds.FETCH_JOBS, its_jobs)


def fetch_jobs(task: Task[RunKey]) -> None:
    run = Run.objects.select_related("repository", "workflow", "watch").filter(pk=task.key.run_id).first()
    if not run:
        return

    watch = getattr(run, "watch", None) or Watch(run=run)
    _wait_for_turn(run, watch, task.priority)
    pages = JobPages(run, watch.job_pages, failures=task.tries)
    try:
        pages.read()
        attempts = _earlier_attempts(run) if run.attempt > 1 else []
    except (NotYet, Unavailable):
        if pages.payloads:
            with transaction.atomic():
                store_jobs(run.pk, pages.payloads)
                _save_watch(run, job_pages=pages.seen)
        raise

    with transaction.atomic():
        all_have_ended = store_jobs(run.pk, pages.payloads)
        store_attempts(attempts)
        if not run.finished:
            _keep_watching(run, watch, pages)
        elif (all_have_ended or pages.is_gone) and not pages.may_lack_jobs:
            _finish(run)
            if not watch._state.adding:
                watch.delete()
        else:
            _let_settle(run, watch, pages)


def _wait_for_turn(run: Run, watch: Watch, priority: Priority) -> None:
    now = timezone.now()
    has_just_ended = run.finished and not watch.settles_by
    if priority == Priority.ROUTINE and not has_just_ended and watch.next_look_at and watch.next_look_at > now:
        raise NotYet(watch.next_look_at - now)


def compare_queued(task: Task[RunKey]) -> None:
    """Whether a queued job is a twin, and the pool of one with no labels, are told from the runs before it."""
    if Run.objects.filter(pk=task.key.run_id).exists():
        store_jobs(task.key.run_id, [])


def _keep_watching(run: Run, watch: Watch, pages: JobPages) -> None:
    is_first_look = not watch.looked_at
    if pages.is_gone:
        run.jobs.update(is_live=False)  # so the next poll asks for the run itself
    elif is_first_look and run.jobs.filter(Q(is_live=False) | Q(pool=""), status="queued").exists():
        enqueue(kinds.COMPARE_QUEUED, Piece(RunKey(run.pk), run.repository_id))  # those runs may not be here yet
    _save_look(run, pages, active_until=watching.active_until(run), settles_by=None)


def _let_settle(run: Run, watch: Watch, pages: JobPages) -> None:
    """GitHub can say that a run has ended before it lists all its jobs as ended, and of some it never does."""
    now = timezone.now()
    judged_from = run.updated_at + JOBS_LAG
    if now >= judged_from:
        _finish(run)

    if watch.settles_by and now >= max(watch.settles_by, judged_from):
        watch.delete()
        return
    # Otherwise there is just one more look. A history can hold thousands of such runs, and a 404 is never free.
    is_worth_watching = now - run.updated_at < RECENT and not pages.is_gone
    settles_by = now + SETTLES_WITHIN if is_worth_watching else now
    _save_look(run, pages, settles_by=watch.settles_by or settles_by)


def _save_look(run: Run, pages: JobPages, **more: object) -> None:
    times = {"looked_at": timezone.now(), "next_look_at": watching.next_look_at()}
    _save_watch(run, job_pages=pages.seen, cost=pages.cost, **times, **more)


def _save_watch(run: Run, **values: object) -> None:
    watch = Watch(run_id=run.pk, **values)
    Watch.objects.bulk_create([watch], update_conflicts=True, unique_fields=["run"], update_fields=list(values))


def _finish(run: Run) -> None:
    not_rerun_meanwhile = Run.objects.filter(pk=run.pk, attempt=run.attempt, status="completed")
    if not_rerun_meanwhile.filter(has_jobs=False).update(has_jobs=True):
        emit(RunFinished(run))


def _earlier_attempts(run: Run) -> list[RunPayload]:
    known = set(Attempt.objects.filter(run=run, finished=True).values_list("number", flat=True))
    attempts = []
    for number in range(1, run.attempt):
        if number in known:
            continue
        try:
            reply = client.get(f"{run.repository.api_path}/actions/runs/{run.pk}/attempts/{number}")
            attempts += parsed([reply.data], RunPayload)
        except client.Refused as refusal:
            if not refusal.is_gone:  # the attempt's jobs still tell how it went
                raise
    return attempts
