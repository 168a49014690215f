"""Keeping a file that GitHub never masked, and reading it back."""

import gzip
import zlib
from io import BytesIO

from django.db.models import QuerySet

from ingest.config import RULES
from ingest.models import SourceFile
from ingest.models.files import FileOrigin
from ingest.parsers.archives import MAX_MEMBER_BYTES
from ingest.parsers.files import read_file
from ingest.parsers.redact import redact
from ingest.parsers.text import decode, is_binary, is_utf16, size_in_words, storable
from ingest.parsers.types import JobContext, Metric, Reading
from ingest.results.redaction import redact_reading
from ingest.storage import raw

MAX_NOTICE = 1000  # characters

_GZIP_MARK = b"\x1f\x8b"
_MEANT_AS_TEXT = (".xml", ".json", ".log")  # so a binary file of such a name is a problem worth showing


def keep(file: SourceFile, data: bytes, only_if_useful: bool = False) -> bool:
    """Redact the bytes, store them, and fill in the row, which the caller saves if this returns True."""
    file.name = storable(file.name, 1000)
    try:
        data = _plain(data)
    except (EOFError, OSError, zlib.error):
        _refuse(file, "The compressed file is cut short or damaged; upload it again.")
        return True
    if len(data) > MAX_MEMBER_BYTES:
        _refuse(file, f"It unpacks to over {size_in_words(MAX_MEMBER_BYTES)} and was not read.")
        return True

    binary = is_binary(data)
    if not binary:
        data = redact(data)
    reading = _read(file, data)
    file.kind = reading.kind
    file.size = len(data)
    file.problems = [storable(problem, 500) for problem in reading.problems]
    file.notices = _notices(reading)

    is_useless = reading.kind == "unrelated" or (binary and not file.name.endswith(_MEANT_AS_TEXT))
    if only_if_useful and is_useless:
        return False
    if not binary:
        raw.put(file.raw_key, BytesIO(data))
        file.stored = True
    return True


def _notices(reading: Reading) -> list[str]:
    return [storable(notice, MAX_NOTICE) for notice in reading.notices]


def renew_remarks(file: SourceFile, reading: Reading) -> None:
    """A newer reader may leave out or doubt what an older one took."""
    problems = [storable(problem, 500) for problem in reading.problems]
    notices = _notices(reading)
    if reading.as_written and (problems, notices) != (file.problems, file.notices):
        SourceFile.objects.filter(pk=file.pk).update(problems=problems, notices=notices)


def _refuse(file: SourceFile, problem: str) -> None:
    file.kind = "unknown"
    file.problems = [problem]


def _plain(data: bytes) -> bytes:
    """Unpacked and in UTF-8, or the secrets in it would not be seen."""
    if data.startswith(_GZIP_MARK):
        data = gzip.GzipFile(fileobj=BytesIO(data)).read(MAX_MEMBER_BYTES + 1)
    return decode(data).encode() if is_utf16(data) else data


def _read(file: SourceFile, data: bytes) -> Reading:
    # A case's own log does not say how it ended. Its cause is used only if the job's log says that the case failed.
    context = JobContext(conclusion="failure")
    was_uploaded = file.origin == FileOrigin.UPLOAD
    return read_file(BytesIO(data), file.name.removesuffix(".gz"), context, RULES.get(), was_uploaded)


def read_stored(file: SourceFile) -> Reading:
    with raw.opened(file.raw_key) as stream:
        reading = _read(file, stream.read())
    redact_reading(reading)  # an earlier release may have kept it, and missed a key
    return reading


def read_unstored(file: SourceFile, data: bytes) -> Reading:
    """As if it had been kept, and read back."""
    try:
        data = _plain(data)
    except (EOFError, OSError, zlib.error):
        return Reading("unknown")
    if is_binary(data) or len(data) > MAX_MEMBER_BYTES:
        return Reading("unknown")
    reading = _read(file, redact(data))
    redact_reading(reading)
    return reading


def newest_versions(files: QuerySet[SourceFile]) -> list[SourceFile]:
    """Of a file that was written again, or came by both a link and a bucket, one version counts."""
    by_place = {}
    for file in files.filter(stored=True).order_by("written_at", "id"):
        upload_id = file.pk if file.origin == FileOrigin.UPLOAD else None  # uploads never replace each other
        by_place[file.artifact_id, file.name, upload_id] = file
    return sorted(by_place.values(), key=lambda file: (file.name, file.pk))


def own_metrics(file: SourceFile, reading: Reading) -> list[Metric]:
    return [metric for metric in own_results(file, reading) if not metric.unmeasured]


def own_results(file: SourceFile, reading: Reading) -> list[Metric]:
    """Measured or not. A history in a run's file repeats earlier runs, so only each series' newest is this run's."""
    is_history = any(metric.measured_at for metric in reading.as_written)
    if not (file.run_id and is_history):
        return reading.as_written
    newest = {}
    for metric in sorted(reading.as_written, key=lambda metric: metric.measured_at or file.written_at):
        newest[metric.benchmark, metric.metric, str(metric.parameters), metric.hardware] = metric
    return list(newest.values())
