"""Collecting a run's files from buckets, and from the links in its logs."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from io import BytesIO
from itertools import islice

from django.db import transaction
from django.utils import timezone

from ingest.config import ARTIFACTS, BUCKETS, Bucket, matches
from ingest.errors import NotYet, Unavailable
from ingest.github.store import file_priority
from ingest.models import Job, Run, SourceFile
from ingest.models.base import content_id
from ingest.parsers.archives import MAX_MEMBERS, members
from ingest.results.reading import attribute_files, read_job
from ingest.storage import links, s3
from ingest.storage.files import keep
from ingest.work import Owed, Priority, Task, kind, owe

LATE_FILES = timedelta(hours=48)
LINK_TRIES = 4


def _buckets_of(run: Run) -> list[Bucket]:
    return [
        bucket
        for bucket in BUCKETS.get()
        if matches(bucket.repositories, run.repository.full_name) and matches(bucket.workflows, run.workflow.name)
    ]


def bucket_work(run: Run) -> list[Owed]:
    if run.conclusion == "skipped" or not _buckets_of(run):
        return []
    return [collect_bucket.owed(run.pk, run.repository_id, file_priority(run, run.updated_at), at=run.created_at)]


def _prefixes(run: Run, template: str) -> set[str]:
    by_date_alone = not any(field in template for field in ("{pr}", "sha}", "{run_"))
    if ("{pr}" in template and not run.pull_request) or (by_date_alone and not run.on_default):
        return set()
    values = {"pr": run.pull_request, "sha": run.sha, "short_sha": run.sha[:7], "branch": run.branch}
    values |= {"run_id": run.pk, "run_number": run.number}
    return {
        template.format(**values, attempt=attempt, date=f"{day:%Y%m%d}", iso_date=f"{day:%Y-%m-%d}")
        for day in (run.created_at.astimezone(UTC), run.updated_at.astimezone(UTC))  # a run may cross midnight
        for attempt in range(1, run.attempt + 1)
    }


def _belongs_to(run: Run, template: str, prefix: str, written_at: datetime) -> bool:
    """Where runs share a key, a file belongs to the last of them that had started when it was written."""
    if "{run_" in template:
        return True
    siblings = Run.objects.filter(workflow_id=run.workflow_id, created_at__gte=run.created_at - LATE_FILES)
    nearby = siblings.filter(created_at__lte=run.created_at + LATE_FILES).exclude(conclusion="skipped")
    sharing = [other for other in nearby.order_by("created_at") if prefix in _prefixes(other, template)]
    started = [other for other in sharing if other.created_at <= written_at]
    return (started[-1] if started else sharing[0]).pk == run.pk


def _unpacked(template: SourceFile, data: bytes) -> Iterator[SourceFile]:
    for name, content in members(BytesIO(data), template.name, template.problems, ARTIFACTS.get().wanted):
        file = template
        if name != template.name:
            file = SourceFile(
                id=content_id(template.pk, name),
                repository_id=template.repository_id,
                run_id=template.run_id,
                job_id=template.job_id,
            )
            file.origin, file.name, file.written_at = template.origin, f"{template.name}/{name}", template.written_at
        keep(file, content)
        if file is not template:
            yield file
    yield template


@kind("bucket")
def collect_bucket(task: Task) -> None:
    run = Run.objects.select_related("repository", "workflow").filter(pk=task.key).first()
    if not run:
        return
    rules, known = ARTIFACTS.get(), dict(run.files.values_list("id", "version"))
    places = [(b, key, prefix) for b in _buckets_of(run) for key in b.keys for prefix in sorted(_prefixes(run, key))]
    for bucket, template, prefix in places:
        for entry in islice(s3.objects(bucket, prefix), MAX_MEMBERS):
            file = SourceFile(
                id=content_id("bucket", run.pk, bucket.bucket, entry["Key"], entry["ETag"]),
                repository_id=run.repository_id,
            )
            file.run, file.origin, file.name = run, "bucket", entry["Key"].removeprefix(prefix) or entry["Key"]
            file.version, file.written_at, file.size = entry["ETag"], entry["LastModified"], entry["Size"]
            if file.pk in known or not file.size or not rules.wanted(file.name):
                continue
            if not _belongs_to(run, template, prefix, file.written_at):
                continue
            if file.size > rules.max_mb * 2**20:
                file.problems, files = ["It is larger than artifacts.max_mb and was not read."], [file]
            else:
                with s3.explaining_errors(bucket):
                    data = s3.connect(bucket).get_object(Bucket=bucket.bucket, Key=entry["Key"])["Body"].read()
                files = list(_unpacked(file, data))
            with transaction.atomic():
                SourceFile.objects.bulk_create(files, ignore_conflicts=True)
                owe(attribute_files.owed(run.pk, run.repository_id, min(task.priority, Priority.READ)))
    if (age := timezone.now() - run.updated_at) < LATE_FILES:
        raise NotYet(min(max(age / 2, timedelta(minutes=5)), timedelta(hours=6), LATE_FILES - age))


@kind("links")
def collect_links(task: Task) -> None:
    job = Job.objects.filter(pk=task.key).first()
    if not job:
        return
    rules, known = ARTIFACTS.get(), set(job.files.values_list("id", flat=True))
    for name, url in job.notes.links:
        file = SourceFile(
            id=content_id("link", job.pk, url),
            repository_id=job.repository_id,
            run_id=job.run_id,
            job_id=job.pk,
            origin="link",
            name=name,
        )
        file.written_at = job.completed_at or job.created_at
        if file.pk in known or not (links.is_allowed(url) and rules.wanted(name)):
            continue
        try:
            if _overwritten(job, url):
                raise links.LinkRefused("A later attempt wrote to the same address, so this attempt's file is gone.")
            files = list(_unpacked(file, links.fetch(url, int(rules.max_mb * 2**20))))
        except (links.LinkRefused, Unavailable) as error:
            if isinstance(error, Unavailable) and task.tries < LINK_TRIES:
                raise
            file.problems, files = [str(error)], [file]
        with transaction.atomic():
            SourceFile.objects.bulk_create(files, ignore_conflicts=True)
            owe(read_job.owed(job.pk, job.repository_id, min(task.priority, Priority.READ)))


def _overwritten(job: Job, url: str) -> bool:
    reruns = Job.objects.filter(run_id=job.run_id, name=job.name, attempt__gt=job.attempt, is_copy=False)
    return any(url == other for notes in reruns.values_list("notes", flat=True) for _, other in notes.links)
