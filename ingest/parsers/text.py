"""Bytes as people and tools really save them."""

import codecs
import zlib
from collections.abc import Iterator
from typing import IO

BLOCK_BYTES = 2**20
MAX_LINE_BYTES = 4 * 2**20
HEAD_BYTES = 4096  # enough of a file to tell its kind
BYTES_PER_STRAY_NUL = 1000  # a log may hold the odd NUL; a binary file holds far more

GZIP_MARK = b"\x1f\x8b"
UNPACKING_ERRORS = (EOFError, OSError, zlib.error)

# What Windows saves in the West, in China, in Japan and in Russia. With more, short files are misread more often.
CODE_PAGES = ("cp1252", "gb18030", "cp932", "cp1251")
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16")

_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# ASCII's and Latin-1's controls, Unicode's line separators, and the marks that reverse the direction of text.
_CONTROLS = (*range(0x20), *range(0x7F, 0xA0), 0x61C, 0x200E, 0x200F, *range(0x2028, 0x202F), *range(0x2066, 0x206A))
_CONTROLS_TO_SPACES = dict.fromkeys(_CONTROLS, " ")


def size_in_words(size: float) -> str:
    for unit, scale in (("GB", 2**30), ("MB", 2**20), ("KB", 2**10)):
        if size >= scale:
            return f"{size / scale:.3g} {unit}"
    return f"{size:.0f} bytes"


def is_utf16(head: bytes) -> bool:
    return head.startswith(_UTF16_MARKS)


def is_binary(data: bytes) -> bool:
    if is_utf16(data):
        return False

    head = data[:HEAD_BYTES]
    allowed_nuls = len(head) / BYTES_PER_STRAY_NUL + 1
    return head.count(b"\0") > allowed_nuls


def encoding_of(data: bytes, code_pages: tuple[str, ...] = CODE_PAGES) -> str:
    import chardet  # it takes a twentieth of a second, which most commands can save

    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=UNICODE + code_pages, compat_names=False)
    return found["encoding"] or "utf-8"  # it names none for what is not text


def decode(data: bytes, encoding: str = "") -> str:
    """With line feeds as line ends."""
    text = data.decode(encoding or encoding_of(data), errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def storable(text: str, limit: int) -> str:
    """PostgreSQL refuses NUL, and no database takes half of a surrogate pair."""
    return text[:limit].replace("\0", "\ufffd").encode(errors="replace").decode()


def printable(text: str) -> str:
    """Without the control characters by which a stranger's text could steer a terminal or end a header."""
    if text.isprintable():
        return text
    return text.translate(_CONTROLS_TO_SPACES)


def blocks(stream: IO[bytes], limit: int, problems: list[str]) -> Iterator[bytes]:
    """Whole lines, about a megabyte at a time, each block ending in a line feed."""
    line_was_cut = f"A line over {size_in_words(MAX_LINE_BYTES)} was cut; the others were read."
    unfinished_line = b""

    for chunk in _chunks(stream, limit, problems):
        end_of_lines = chunk.rfind(b"\n") + 1
        if end_of_lines and end_of_lines == len(chunk) and not unfinished_line:
            yield chunk
        elif end_of_lines:
            yield b"".join((unfinished_line, memoryview(chunk)[:end_of_lines]))
            unfinished_line = chunk[end_of_lines:]
        elif len(unfinished_line) < MAX_LINE_BYTES:
            unfinished_line += chunk
        elif line_was_cut not in problems:
            problems.append(line_was_cut)

    if unfinished_line:
        yield unfinished_line + b"\n"


def _chunks(stream: IO[bytes], limit: int, problems: list[str]) -> Iterator[bytes]:
    """The stream up to the limit, with UTF-16 turned into UTF-8."""
    total = 0
    decoder = None
    try:
        while chunk := stream.read(min(BLOCK_BYTES, limit - total)):
            if total == 0 and is_utf16(chunk):
                decoder = codecs.getincrementaldecoder("utf-16")(errors="replace")
            total += len(chunk)
            yield decoder.decode(chunk).encode() if decoder else chunk

        if total >= limit and stream.read(1):
            problems.append(f"Only the first {size_in_words(limit)} were read; make the job print less.")
    except UNPACKING_ERRORS as error:
        problems.append(f"The file is cut short or damaged ({error}); what came before was read.")
