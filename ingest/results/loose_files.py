"""Reading a file that has no job: an upload, or one whose job cannot be told."""

from django.db import transaction

from ingest.events import LooseFileRead, SeriesChanged, SessionsChanged
from ingest.models import Session, SourceFile
from ingest.parsers.types import Reading
from ingest.results import files
from ingest.results.measurement_rows import replace_measurements
from ingest.results.merging import SourcedSession
from ingest.results.origin import Origin
from ingest.results.session_rows import forget_sessions, save_sessions
from ingest.results.spellings import ids_of_tests
from ingest.work.keys import FileKey
from ingest.work.types import Task
from ingest.work.wiring import emit


def read_loose_file(task: Task[FileKey]) -> None:
    replace_rows_of(task.key.file_id)


def replace_rows_of(file_id: int) -> None:
    file = SourceFile.objects.select_related("run", "artifact").filter(pk=file_id, stored=True).first()
    if not file:
        return

    reading = files.read_stored(file) if _counts_by_itself(file) else Reading("none")
    files.renew_remarks(file, reading)
    sessions = [SourcedSession(session, file.pk) for session in reading.sessions]
    origin = Origin.of_file(file)
    test_ids = ids_of_tests(file.repository_id, reading.sessions)
    with transaction.atomic():
        variant_ids = forget_sessions(Session.objects.filter(file=file, job=None))
        variant_ids |= save_sessions(origin, sessions, test_ids)
        series_ids = replace_measurements(origin, files.own_results(file, reading))
        emit(
            LooseFileRead(file.repository_id, file.run, origin.pull_request),
            SessionsChanged(file.repository_id, variant_ids, since=origin.at),
            SeriesChanged(file.repository_id, series_ids),
        )


def _counts_by_itself(file: SourceFile) -> bool:
    """It gives up its rows once it has a job, or a newer version."""
    if file.job_id:
        return False
    if not file.run or file.artifact_id:  # an artifact never changes
        return True
    return file in files.newest_versions(file.run.files.filter(job=None, name=file.name))
