"""Collecting a run's files from the buckets that the settings name."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import NamedTuple

from django.utils import timezone

from ingest.collect.unpacking import keep_with_members
from ingest.config import ARTIFACTS, BUCKETS, Bucket, matches
from ingest.errors import NotYet
from ingest.events import RunFilesStored
from ingest.models import Run, SourceFile
from ingest.models.base import content_id
from ingest.models.files import FileOrigin
from ingest.parsers.archives import MAX_MEMBERS
from ingest.parsers.text import storable
from ingest.results.trial_results import was_written_by_trial
from ingest.storage import s3
from ingest.work.keys import RunKey
from ingest.work.types import Task
from ingest.work.wiring import emit

LATE_FILES = timedelta(hours=48)  # a job on another scheduler may write this long after its run
SHORTEST_PAUSE = timedelta(minutes=5)
LONGEST_PAUSE = timedelta(hours=6)


class _Place(NamedTuple):
    bucket: Bucket
    template: str
    prefix: str


def buckets_of(run: Run) -> list[Bucket]:
    if run.conclusion == "skipped":
        return []
    return [
        bucket
        for bucket in BUCKETS.get()
        if matches(bucket.repositories, run.repository.full_name) and matches(bucket.workflows, run.workflow.name)
    ]


def collect_buckets(task: Task[RunKey]) -> None:
    run = Run.objects.select_related("repository", "workflow").filter(pk=task.key.run_id).first()
    if not run:
        return

    known = set(run.files.values_list("id", flat=True))
    try:
        for place in _places(run):
            _collect(run, place, known)
    finally:
        # Once for them all, since every file is then matched anew. An earlier try may have died before this.
        if task.tries or run.files.count() != len(known):
            emit(RunFilesStored(run.repository_id, run.pk, task.priority))

    age = timezone.now() - run.updated_at
    if age < LATE_FILES:
        pause = max(age / 2, SHORTEST_PAUSE)
        raise NotYet(min(pause, LONGEST_PAUSE, LATE_FILES - age))


def _collect(run: Run, place: _Place, known: set[int]) -> None:
    entries = list(islice(s3.objects(place.bucket, place.prefix), MAX_MEMBERS + 1))
    sharing = _runs_sharing(run, place) if entries else []
    for entry in entries[:MAX_MEMBERS]:
        file = _file(run, place, entry)
        if file.pk in known or not file.size or not ARTIFACTS.get().wanted(file.name):
            continue
        is_shared_with_trials = "{run_" not in place.template and "{pr}" not in place.template
        if is_shared_with_trials and was_written_by_trial(run, file.written_at):
            continue
        if _owner(sharing, file.written_at).pk == run.pk:
            SourceFile.objects.bulk_create(_download(file, place.bucket, entry.key), ignore_conflicts=True)

    if len(entries) > MAX_MEMBERS:
        SourceFile.objects.bulk_create([_overflow(run, place)], ignore_conflicts=True)


def _overflow(run: Run, place: _Place) -> SourceFile:
    """It stands for the objects that were left out, so that the problem shows where those of files do."""
    return SourceFile(
        id=content_id("bucket", run.pk, place.bucket.bucket, place.prefix),
        repository_id=run.repository_id,
        run=run,
        origin=FileOrigin.BUCKET,
        name=storable(place.prefix, 1000),
        written_at=run.updated_at,
        problems=[f"Only the first {MAX_MEMBERS:,} objects under this key were read; give narrower keys."],
    )


def _places(run: Run) -> Iterator[_Place]:
    for bucket in buckets_of(run):
        for template in bucket.keys:
            for prefix in sorted(_prefixes(run, template)):
                yield _Place(bucket, template, prefix)


def _prefixes(run: Run, template: str) -> set[str]:
    if "{pr}" in template and not run.pull_request:
        return set()
    names_the_run = any(field in template for field in ("{pr}", "sha}", "{run_"))
    if not names_the_run and not run.on_default:  # a date alone is a nightly's key
        return set()

    prefixes = set()
    for time in (run.created_at, run.updated_at):  # a run may cross midnight
        day = time.astimezone(UTC)
        for attempt in range(1, run.attempt + 1):
            prefix = template.format(
                pr=run.pull_request,
                sha=run.sha,
                short_sha=run.sha[:7],
                branch=run.branch,
                run_id=run.pk,
                run_number=run.number,
                attempt=attempt,
                date=f"{day:%Y%m%d}",
                iso_date=f"{day:%Y-%m-%d}",
            )
            prefixes.add(prefix)
    return prefixes


def _file(run: Run, place: _Place, entry: s3.StoredObject) -> SourceFile:
    return SourceFile(
        id=content_id("bucket", run.pk, place.bucket.bucket, entry.key, entry.etag),
        repository_id=run.repository_id,
        run=run,
        origin=FileOrigin.BUCKET,
        name=entry.key.removeprefix(place.prefix) or entry.key,
        version=entry.etag,
        written_at=entry.written_at,
        size=entry.size,
    )


def _runs_sharing(run: Run, place: _Place) -> list[Run]:
    """Those with the same key, oldest first."""
    if "{run_" in place.template:
        return [run]
    around = (run.created_at - LATE_FILES, run.created_at + LATE_FILES)
    nearby = Run.objects.filter(workflow_id=run.workflow_id, created_at__range=around).exclude(conclusion="skipped")
    return [other for other in nearby.order_by("created_at") if place.prefix in _prefixes(other, place.template)]


def _owner(sharing: list[Run], written_at: datetime) -> Run:
    """A file belongs to the last of the runs that had started when it was written."""
    started = [other for other in sharing if other.created_at <= written_at]
    return started[-1] if started else sharing[0]


def _download(file: SourceFile, bucket: Bucket, key: str) -> list[SourceFile]:
    if file.size > ARTIFACTS.get().max_bytes:
        file.problems = ["It is larger than artifacts.max_mb and was not read."]
        return [file]
    return keep_with_members(file, s3.read(bucket, key))
