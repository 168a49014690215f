"""Zip files written by strangers. Nothing is extracted to disk, and every size is checked before it is read."""

import zipfile
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import IO, NamedTuple

from ingest.parsers.text import UNPACKING_ERRORS, size_in_words

MAX_MEMBERS = 2000
MAX_MEMBER_BYTES = 64 * 2**20
MAX_TOTAL_BYTES = 512 * 2**20

_ZIP_MARKS = (b"PK\x03\x04", b"PK\x05\x06")  # the second begins an empty archive


class Member(NamedTuple):
    name: str
    data: bytes


def members(file: IO[bytes], name: str, problems: list[str], wanted: Callable[[str], bool] = bool) -> Iterator[Member]:
    """The files in a zip, or the file itself when it is none."""
    is_zip = file.read(4) in _ZIP_MARKS
    file.seek(0)
    if is_zip:
        yield from _unpacked(file, problems, wanted)
        return

    data = file.read(MAX_MEMBER_BYTES + 1)
    if len(data) > MAX_MEMBER_BYTES:
        problems.append(f"{name} is over {size_in_words(MAX_MEMBER_BYTES)} and was not read.")
    else:
        yield Member(name, data)


def _unpacked(file: IO[bytes], problems: list[str], wanted: Callable[[str], bool]) -> Iterator[Member]:
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError) as error:
        problems.append(f"The zip file is damaged ({error}); upload it again.")
        return

    files = [entry for entry in archive.infolist() if not entry.is_dir()]
    entries = [entry for entry in files if wanted(entry.filename)]

    for entry in _within_limits(entries, problems):
        try:
            with archive.open(entry) as member:
                data = member.read(entry.file_size)
        except (zipfile.BadZipFile, RuntimeError, ValueError, *UNPACKING_ERRORS) as error:
            problems.append(f"{_path(entry)} cannot be unpacked ({error}).")
            continue
        yield Member(str(_path(entry)), data)


def _within_limits(entries: list[zipfile.ZipInfo], problems: list[str]) -> Iterator[zipfile.ZipInfo]:
    if len(entries) > MAX_MEMBERS:
        problems.append(f"Only the first {MAX_MEMBERS:,} of its {len(entries):,} files were read.")

    total_bytes = 0
    for entry in entries[:MAX_MEMBERS]:
        path = _path(entry)
        if path.is_absolute() or ".." in path.parts:
            problems.append(f"{entry.filename} points outside the archive and was not read.")
            continue
        if entry.file_size > MAX_MEMBER_BYTES:
            problems.append(f"{path} unpacks to over {size_in_words(MAX_MEMBER_BYTES)} and was not read.")
            continue

        total_bytes += entry.file_size
        if total_bytes > MAX_TOTAL_BYTES:
            problems.append(f"The archive unpacks to over {size_in_words(MAX_TOTAL_BYTES)}; the rest was not read.")
            return
        yield entry


def _path(entry: zipfile.ZipInfo) -> PurePosixPath:
    return PurePosixPath(entry.filename.replace("\\", "/"))
