"""Results that arrive later or from elsewhere."""

import re
from datetime import datetime
from hashlib import sha256

from django.db import transaction
from django.utils import timezone

from ingest.errors import UserError
from ingest.models import Repository, SourceFile
from ingest.models.base import content_id
from ingest.parsers.text import storable
from ingest.results.reading import read_loose_file
from ingest.storage import files, raw
from ingest.work import Priority, Task


def accept(
    repository: Repository,
    name: str,
    data: bytes,
    *,
    commit: str = "",
    pull_request: int | None = None,
    run_id: int | None = None,
    hardware: str = "",
    measured_at: datetime | None = None,
) -> tuple[SourceFile, bool]:
    """Returns the file, and whether it is new. The same bytes for the same commit, PR or run are stored once."""
    commit = commit.lower()
    if commit and not re.fullmatch(r"[0-9a-f]{7,64}", commit):
        raise UserError("The commit is no SHA; give 7 to 64 hexadecimal digits.")
    run = repository.run_set.filter(pk=run_id).first() if run_id else None
    if run_id and not run:
        raise UserError(f"Run {run_id} of {repository.full_name} is not stored; sync first, or give a commit instead.")
    if commit and not run and (runs := repository.run_set.filter(sha__gte=commit, sha__lt=commit + "g")).exists():
        commit = runs[0].sha
        if not pull_request and not runs.filter(on_default=True).exists():
            pull_request = runs.exclude(pull_request=None).values_list("pull_request", flat=True).first()
    key = content_id("upload", repository.pk, sha256(data).hexdigest(), commit[:7], pull_request, run_id, hardware)
    file = SourceFile.objects.filter(pk=key).first()
    new = file is None
    if not file:
        file = SourceFile(
            id=key,
            repository_id=repository.pk,
            run_id=run_id,
            origin="upload",
            name=name,
            sha=commit,
            pull_request=pull_request,
        )
        file.hardware, file.written_at = storable(hardware, 200), measured_at or timezone.now()
        files.keep(file, data)
        _check(file)
        with transaction.atomic():
            SourceFile.objects.bulk_create([file], ignore_conflicts=True)
    read_loose_file.handler(Task(str(file.pk), repository.pk, Priority.URGENT))
    return file, new


def _check(file: SourceFile) -> None:
    reading = files.reread(file) if file.stored else None
    problem = ""
    if not reading or not (reading.sessions or reading.metrics):
        problem = file.problems[0] if file.problems else "It holds no test or benchmark results; try `inspect` on it."
    elif not (file.sha or file.pull_request or file.run_id or any(metric.measured_at for metric in reading.metrics)):
        problem = "It has no dates of its own; say what it measured with a commit, a pull request or a run."
    if problem:
        raw.delete(file.raw_key)
        raise UserError(f"{file.name}: {problem}")
