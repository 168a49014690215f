"""Opening the files that a command line names. They may be packed, or be pipes."""

import gzip
from io import BytesIO
from pathlib import Path
from typing import IO, cast

from django.core.management.base import CommandError

from ingest.config import ARTIFACTS, RULES
from ingest.parsers.archives import members
from ingest.parsers.files import read_file
from ingest.parsers.logs.novelty import Baseline
from ingest.parsers.text import GZIP_MARK, HEAD_BYTES, UNPACKING_ERRORS, is_binary
from ingest.parsers.types import JobContext, Reading

ZIP_MARK = b"PK\x03\x04"


def read_baseline(path: Path) -> Baseline:
    try:
        with path.open("rb") as file:
            stream = _seekable(file)
            if _head(stream).startswith(GZIP_MARK):
                stream = cast(IO[bytes], gzip.GzipFile(fileobj=stream))
            if is_binary(_head(stream)):
                raise CommandError(f"The baseline {path} is a binary file; give a passing job's log, plain or .gz.")
            return Baseline.of(stream)
    except UNPACKING_ERRORS as error:
        reason = getattr(error, "strerror", None) or error
        raise CommandError(f"The baseline {path} cannot be read ({reason}); check the path and the file.") from None


def read_path(path: Path, context: JobContext, baseline: Baseline) -> Reading:
    try:
        with path.open("rb") as file:
            stream = _seekable(file)
            if _head(stream).startswith(ZIP_MARK):
                return _read_archive(stream, path.name, context)
            return read_file(stream, path.name, context, RULES.get(), trusted_table=True, baseline=baseline)
    except OSError as error:
        return Reading("unknown", [f"It cannot be opened ({error.strerror}); check the path."])


def _read_archive(stream: IO[bytes], archive_name: str, context: JobContext) -> Reading:
    whole = Reading("zip")
    for name, data in members(stream, archive_name, whole.problems, ARTIFACTS.get().wanted):
        part = read_file(BytesIO(data), name, context, RULES.get())
        if part.kind != "unrelated":
            whole.problems += [f"{name}: {text}" for text in part.problems]
        whole.notices += [f"{name}: {text}" for text in part.notices]
        whole.sessions += part.sessions
        whole.metrics += part.metrics
    return whole


def _seekable(file: IO[bytes]) -> IO[bytes]:
    return file if file.seekable() else BytesIO(file.read())


def _head(stream: IO[bytes]) -> bytes:
    head = stream.read(HEAD_BYTES)
    stream.seek(0)
    return head
