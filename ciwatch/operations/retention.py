"""Deleting what is old, a batch at a time. Benchmarks and daily roll-ups stay."""

import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from ciwatch.config import RETENTION, Retention
from dashboards.bisection import leftovers
from dashboards.events import RunnerDaysChanged
from dashboards.kinds import BISECT
from dashboards.kit.scope import start_of, today
from dashboards.notify.models import Alert, Digest
from dashboards.queue.models import Fleet, Runner
from ingest.errors import NotYet
from ingest.events import HistoryChanged, SessionsChanged, SettingsChanged
from ingest.models import Artifact, Job, LogState, Repository, Run, Session, SourceFile, TrainingRun, Work, WorkPart
from ingest.models.base import batches
from ingest.results import baselines, shared_rows
from ingest.storage import raw
from ingest.work.keys import Everything
from ingest.work.kinds import VERY_LONG
from ingest.work.types import Piece, Priority, Stage, Task, WorkKind
from ingest.work.wiring import emit

BATCH = 200
WAIT_FOR_WORKERS_S = 60
LOOK_AGAIN_S = 0.1
DIGESTS_KEPT_DAYS = 14  # at least, since this week's digest is the record that it was sent
PRUNE = WorkKind("prune", "Delete old data", Everything, Stage.ANALYSE, Priority.REPARSE, VERY_LONG, slow=True)


def pruning_if_changed(event: SettingsChanged) -> Iterator[Piece[Everything]]:
    if RETENTION.name in event.sections and RETENTION.get() != RETENTION.default:
        yield Piece(Everything(), essential=False)


def prune_daily(_task: Task[Everything]) -> None:
    prune(RETENTION.get())
    raise NotYet(timedelta(days=1))


def would_delete(retention: Retention) -> dict[str, int]:
    """How many logs, runs and alerts `prune` would. The logs of the runs that go are not counted."""
    return {
        "logs": _old_logs(retention.logs).count() if retention.logs else 0,
        "runs": Run.objects.filter(created_at__lt=_days_ago(retention.runs)).count() if retention.runs else 0,
        "alerts": _old_alerts(retention.alerts).count() if retention.alerts else 0,
    }


def prune(retention: Retention) -> Counter[str]:
    """Returns how many logs, runs and alerts went."""
    deleted: Counter[str] = Counter()
    if retention.logs:
        deleted["logs"] = _delete_logs(_old_logs(retention.logs))
    if retention.runs:
        deleted["runs"] = _prune_runs(_days_ago(retention.runs))
    if retention.logs or retention.runs:
        baselines.forget_unused()
    if retention.alerts:
        deleted["alerts"] = _prune_alerts(retention.alerts)
    return deleted


def remove(repository: Repository) -> None:
    Repository.objects.filter(pk=repository.pk).update(paused=True)
    of_bisections = Q(kind=BISECT.name, key__in=leftovers.work_keys(repository))
    work = Work.objects.filter(Q(repository_id=repository.pk) | of_bisections)
    _let_workers_finish(work)
    leftovers.hand_over(repository, leftovers.wind_up(repository))

    _delete_runs(repository.run_set.all())
    _delete_files(repository.sourcefile_set.all())
    for folder in ("logs", "files"):  # bytes are stored before their rows, so a crash leaves some without one
        raw.delete_folder(f"{repository.pk}/{folder}")

    with transaction.atomic():
        WorkPart.objects.filter(Exists(work.filter(kind=OuterRef("kind"), key=OuterRef("key")))).delete()
        work.delete()
        for model in (Digest, Fleet, Runner):
            owners = model._default_manager.values_list("pk", "repository_ids")
            own = [pk for pk, repository_ids in owners if repository_ids == [repository.pk]]
            for batch in batches(own):
                model._default_manager.filter(pk__in=batch).delete()
        repository.delete()
        emit(RunnerDaysChanged())  # for the machines that it shared
    shared_rows.forget_unused()


def _let_workers_finish(work: QuerySet[Work]) -> None:
    """No more is claimed once a repository is paused, but what is under way would store its results."""
    deadline = time.monotonic() + WAIT_FOR_WORKERS_S
    while work.filter(claimed=True, leased_until__gt=timezone.now()).exists() and time.monotonic() < deadline:
        time.sleep(LOOK_AGAIN_S)


def _days_ago(days: int) -> datetime:
    return start_of(today() - timedelta(days=days))


def _old_logs(days: int) -> QuerySet[Job]:
    return Job.objects.filter(log_state=LogState.READ, created_at__lt=_days_ago(days))


def _old_alerts(days: int) -> QuerySet[Alert]:
    return Alert.objects.filter(sent_at__lt=_days_ago(days))


def _in_batches(rows: QuerySet[Any]) -> Iterator[list[int]]:
    """The caller takes each batch out of `rows`."""
    while ids := list(rows.values_list("pk", flat=True)[:BATCH]):
        yield ids


def _prune_runs(edge: datetime) -> int:
    Repository.objects.filter(since__lt=edge).update(since=edge)  # or they would be pulled again
    Repository.objects.filter(listed_from__lt=edge).update(listed_from=edge)
    for ids in _in_batches(TrainingRun.objects.filter(created_at__lt=edge, at=None)):  # the others are benchmarks
        TrainingRun.objects.filter(pk__in=ids).delete()

    deleted = 0
    for repository in Repository.objects.all():
        old = repository.run_set.filter(created_at__lt=edge)
        variant_ids = set(Session.objects.filter(run__in=old).values_list("variant_id", flat=True).distinct())
        if gone := _delete_runs(old):
            deleted += gone
            emit(HistoryChanged(repository.pk), SessionsChanged(repository.pk, variant_ids))

    shared_rows.forget_unused()
    return deleted


def _prune_alerts(days: int) -> int:
    deleted = 0
    for ids in _in_batches(_old_alerts(days)):
        Alert.objects.filter(pk__in=ids).delete()
        deleted += len(ids)
    Digest.objects.filter(created_at__lt=_days_ago(max(days, DIGESTS_KEPT_DAYS))).delete()
    return deleted


def _delete_logs(jobs: QuerySet[Job]) -> int:
    deleted = 0
    for ids in _in_batches(jobs.filter(log_state__in=(LogState.STORED, LogState.READ))):
        # Bytes first: after a crash the rows still say what is left to delete.
        for job in Job.objects.filter(pk__in=ids).only("repository_id"):
            raw.delete(job.raw_key)
        deleted += Job.objects.filter(pk__in=ids).update(log_state=LogState.PRUNED)
    return deleted


def _delete_files(files: QuerySet[SourceFile]) -> None:
    for file in files.filter(stored=True).only("repository_id"):
        raw.delete(file.raw_key)


def _delete_runs(runs: QuerySet[Run]) -> int:
    deleted = 0
    for ids in _in_batches(runs):
        _delete_logs(Job.objects.filter(run__in=ids))
        _delete_files(SourceFile.objects.filter(run__in=ids))
        with transaction.atomic():
            Artifact.objects.filter(run_id__in=ids).delete()
            Run.objects.filter(pk__in=ids).delete()
        deleted += len(ids)
    return deleted
