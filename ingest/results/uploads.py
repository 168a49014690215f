"""Results that arrive later or from elsewhere."""

from datetime import datetime
from hashlib import sha256
from typing import NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from ingest.errors import UserError
from ingest.models import Repository, Run, SourceFile
from ingest.models.base import content_id
from ingest.models.files import FileOrigin
from ingest.parsers.patterns import Pattern
from ingest.parsers.text import storable
from ingest.parsers.types import Reading
from ingest.results import files
from ingest.results.loose_files import replace_rows_of
from ingest.results.trial_results import is_upload_of_trial
from ingest.storage import raw

_SHA = Pattern(r"[0-9a-f]{7,64}")
LEFT_OUT = "left-out"
OF_A_TRIAL = "It comes from a bisection's run, and was left out. If it does not, name its run as well."


class Accepted(NamedTuple):
    file: SourceFile
    is_new: bool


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
    sender_run_id: int | None = None,
) -> Accepted:
    """The same bytes for the same commit, pull request or run are stored once."""
    commit = commit.lower()
    if commit and not _SHA.fullmatch(commit):
        raise UserError("The commit is no SHA; give 7 to 64 hexadecimal digits.")
    if not pull_request and is_upload_of_trial(repository, commit, run_id or sender_run_id):
        # An error would fail the step that sends it, and so spoil the trial.
        return Accepted(SourceFile(id=0, kind=LEFT_OUT, problems=[OF_A_TRIAL]), is_new=False)
    if run_id and not repository.run_set.filter(pk=run_id).exists():
        raise UserError(f"Run {run_id} of {repository.full_name} is not stored; sync first, or give a commit instead.")

    if commit and not run_id:
        runs = repository.run_set.filter(sha__gte=commit, sha__lt=commit + "g")  # those that begin with it
        commit = runs.values_list("sha", flat=True).first() or commit
        pull_request = pull_request or _pull_request_of(runs)

    file_id = content_id("upload", repository.pk, sha256(data).hexdigest(), commit[:7], pull_request, run_id, hardware)
    known = SourceFile.objects.filter(pk=file_id).first()
    file = known or SourceFile(
        id=file_id,
        repository_id=repository.pk,
        run_id=run_id,
        origin=FileOrigin.UPLOAD,
        name=name,
        sha=commit,
        pull_request=pull_request,
        hardware=storable(hardware, 200),
        written_at=measured_at or timezone.now(),
    )
    if not known:
        _store(file, data)
    replace_rows_of(file.pk)
    return Accepted(file, is_new=known is None)


def _pull_request_of(runs: QuerySet[Run]) -> int | None:
    """Unless the commit has reached the default branch."""
    if runs.filter(on_default=True).exists():
        return None
    return runs.exclude(pull_request=None).values_list("pull_request", flat=True).first()


def _store(file: SourceFile, data: bytes) -> None:
    files.keep(file, data)
    reading = files.read_stored(file) if file.stored else Reading("none")
    if problem := _problem(file, reading):
        raw.delete(file.raw_key)
        raise UserError(f"{file.name}: {problem}")
    SourceFile.objects.bulk_create([file], ignore_conflicts=True)


def _problem(file: SourceFile, reading: Reading) -> str:
    if not (reading.sessions or reading.as_written):  # one that measured nothing is kept, for its notice
        return file.problems[0] if file.problems else "It holds no test or benchmark results; try `inspect` on it."
    is_dated = any(metric.measured_at for metric in reading.as_written)
    if not (file.sha or file.pull_request or file.run_id or is_dated):
        return "It has no dates of its own; say what it measured with a commit, a pull request or a run."
    return ""
