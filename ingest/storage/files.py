"""Keeping a file that GitHub never masked."""

import gzip
import zlib
from io import BytesIO

from ingest.config import RULES
from ingest.models import SourceFile
from ingest.parsers.archives import MAX_MEMBER_BYTES
from ingest.parsers.files import read_file
from ingest.parsers.redact import redact
from ingest.parsers.text import decode, is_binary, is_utf16, size_in_words, storable
from ingest.parsers.types import JobContext, Reading
from ingest.storage import raw


def _plain(data: bytes) -> bytes:
    """Unpacked and in UTF-8, or the secrets in it would not be seen."""
    if data.startswith(b"\x1f\x8b"):
        data = gzip.GzipFile(fileobj=BytesIO(data)).read(MAX_MEMBER_BYTES + 1)
    return decode(data).encode() if is_utf16(data) else data


def _read(file: SourceFile, data: bytes) -> Reading:
    # A case's own log does not say how it ended. Its cause is used only if the job's log says that the case failed.
    context = JobContext(conclusion="failure")
    return read_file(BytesIO(data), file.name.removesuffix(".gz"), context, RULES.get(), file.origin == "upload")


def keep(file: SourceFile, data: bytes, only_if_useful: bool = False) -> bool:
    """Redact the bytes, store them, and fill in the row, which the caller saves if this returns True."""
    file.name = storable(file.name, 1000)
    try:
        data = _plain(data)
    except (EOFError, OSError, zlib.error):
        file.kind, file.problems = "unknown", ["The compressed file is cut short or damaged; upload it again."]
        return True
    if len(data) > MAX_MEMBER_BYTES:
        file.kind, file.problems = (
            "unknown",
            [f"It unpacks to over {size_in_words(MAX_MEMBER_BYTES)} and was not read."],
        )
        return True
    binary = is_binary(data)
    data = data if binary else redact(data)
    reading = _read(file, data)
    file.kind, file.size, file.problems = reading.kind, len(data), [storable(text, 500) for text in reading.problems]
    if only_if_useful and (
        reading.kind == "unrelated" or (binary and not file.name.endswith((".xml", ".json", ".log")))
    ):
        return False
    if not binary:
        raw.put(file.raw_key, BytesIO(data))
        file.stored = True
    return True


def reread(file: SourceFile) -> Reading:
    with raw.opened(file.raw_key) as stream:
        return _read(file, stream.read())
