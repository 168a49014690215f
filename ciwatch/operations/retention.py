"""Deleting what is old, a batch at a time. Benchmarks and daily roll-ups stay."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from pydantic import Field

from dashboards.kit.scope import start_of, today
from dashboards.notify.models import Alert, Digest
from ingest.config import Section
from ingest.errors import NotYet
from ingest.models import Artifact, Job, LogState, Repository, Run, Session, SourceFile, TestSet, Work
from ingest.parsers.settings import Settings
from ingest.storage import raw
from ingest.work import Change, Priority, Task, consequences, kind, later, owe, periodic

BATCH = 200


class Retention(Settings):
    """Days. What is not set is kept for ever."""

    logs: int | None = Field(default=None, ge=1, le=36500)
    runs: int | None = Field(default=None, ge=1, le=36500)
    alerts: int | None = Field(default=None, ge=1, le=36500)


RETENTION = Section("retention", Retention, Retention())


def _edge(days: int) -> datetime:
    return start_of(today() - timedelta(days=days))


def _in_batches(rows: QuerySet[Any]) -> Iterator[list[int]]:
    """The caller takes each batch out of `rows`."""
    while ids := list(rows.values_list("pk", flat=True)[:BATCH]):
        yield ids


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


def _delete_runs(runs: QuerySet[Run]) -> Iterator[int]:
    for ids in _in_batches(runs):
        _delete_logs(Job.objects.filter(run__in=ids))
        _delete_files(SourceFile.objects.filter(run__in=ids))
        with transaction.atomic():
            Artifact.objects.filter(run_id__in=ids).delete()
            Run.objects.filter(pk__in=ids).delete()
        yield len(ids)


def prune(retention: Retention) -> Counter[str]:
    deleted: Counter[str] = Counter()
    if retention.logs:
        deleted["logs"] = _delete_logs(
            Job.objects.filter(log_state=LogState.READ, created_at__lt=_edge(retention.logs))
        )
    if retention.runs:
        edge = _edge(retention.runs)
        Repository.objects.filter(since__lt=edge).update(since=edge)  # or they would be pulled again
        Repository.objects.filter(listed_from__lt=edge).update(listed_from=edge)
        for repository in Repository.objects.all():
            old = repository.run_set.filter(created_at__lt=edge)
            variants = set(Session.objects.filter(run__in=old).values_list("variant_id", flat=True).distinct())
            if gone := sum(_delete_runs(old)):
                deleted["runs"] += gone
                owe(*consequences(Change(repository.pk, scheduled=True, variants=variants)))
        for ids in _in_batches(TestSet.objects.filter(session=None)):
            TestSet.objects.filter(pk__in=ids, session=None).delete()
    if retention.alerts:
        for ids in _in_batches(Alert.objects.filter(sent_at__lt=_edge(retention.alerts))):
            deleted["alerts"] += Alert.objects.filter(pk__in=ids).delete()[0]
        # This week's digest is the record that it was sent.
        Digest.objects.filter(created_at__lt=_edge(max(retention.alerts, 14))).delete()
    return deleted


def remove(repository: Repository) -> None:
    Repository.objects.filter(pk=repository.pk).update(paused=True)
    for _ in _delete_runs(repository.run_set.all()):
        pass
    _delete_files(repository.sourcefile_set.all())
    with transaction.atomic():
        Work.objects.filter(repository_id=repository.pk).delete()
        for digest in Digest.objects.only("repository_ids"):
            if digest.repository_ids == [repository.pk]:
                digest.delete()
        repository.delete()
        owe(later("machines", "all", None, Priority.ANALYSIS))


@kind("prune", slow=True)
def prune_daily(_task: Task) -> None:
    prune(RETENTION.get())
    raise NotYet(timedelta(days=1))


@periodic
def _owe_pruning() -> None:
    if RETENTION.get() != Retention() and not Work.objects.filter(kind=prune_daily.name).exists():
        owe(prune_daily.owed("all", None, Priority.REPARSE, essential=False))
