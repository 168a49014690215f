"""Zip files written by strangers. Nothing is extracted to disk, and every size is checked before it is read."""

import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import IO

from ingest.parsers.text import size_in_words

MAX_MEMBERS = 2000
MAX_MEMBER_BYTES = 64 * 2**20
MAX_TOTAL_BYTES = 512 * 2**20


def members(
    file: IO[bytes], name: str, problems: list[str], wanted: Callable[[str], bool] = bool
) -> Iterator[tuple[str, bytes]]:
    """The files in a zip, or the file itself when it is none."""
    zipped = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
    file.seek(0)
    if not zipped:
        data = file.read(MAX_MEMBER_BYTES + 1)
        if len(data) > MAX_MEMBER_BYTES:
            problems.append(f"{name} is over {size_in_words(MAX_MEMBER_BYTES)} and was not read.")
        else:
            yield name, data
        return
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError) as error:
        problems.append(f"The zip file is damaged ({error}); upload it again.")
        return
    entries = [entry for entry in archive.infolist() if not entry.is_dir() and wanted(entry.filename)]
    if len(entries) > MAX_MEMBERS:
        problems.append(f"Only the first {MAX_MEMBERS:,} of its {len(entries):,} files were read.")
    total = 0
    for entry in entries[:MAX_MEMBERS]:
        path = PurePosixPath(entry.filename.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts:
            problems.append(f"{entry.filename} points outside the archive and was not read.")
        elif entry.file_size > MAX_MEMBER_BYTES:
            problems.append(f"{path} unpacks to over {size_in_words(MAX_MEMBER_BYTES)} and was not read.")
        elif (total := total + entry.file_size) > MAX_TOTAL_BYTES:
            problems.append(f"The archive unpacks to over {size_in_words(MAX_TOTAL_BYTES)}; the rest was not read.")
            return
        else:
            try:
                with archive.open(entry) as member:
                    data = member.read(entry.file_size)
            except (zipfile.BadZipFile, RuntimeError, EOFError, OSError, ValueError, zlib.error) as error:
                problems.append(f"{path} cannot be unpacked ({error}).")
            else:
                yield str(path), data
