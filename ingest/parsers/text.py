"""Bytes as people and tools really save them."""

import codecs
import re
import zlib
from collections.abc import Iterator
from typing import IO

BLOCK_BYTES = 2**20
MAX_LINE_BYTES = 4 * 2**20
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def size_in_words(size: float) -> str:
    for unit, scale in (("GB", 2**30), ("MB", 2**20), ("KB", 2**10)):
        if size >= scale:
            return f"{size / scale:.3g} {unit}"
    return f"{size:.0f} bytes"


def is_utf16(head: bytes) -> bool:
    return head.startswith(_UTF16_MARKS)


def is_binary(head: bytes) -> bool:
    return not is_utf16(head) and head[:4096].count(b"\0") > len(head[:4096]) / 1000 + 1


def decode(data: bytes) -> str:
    """UTF-8 or UTF-16 with or without a mark, else the Windows code page, with line feeds as line ends."""
    if is_utf16(data):
        text = data.decode("utf-16", errors="replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def storable(text: str, limit: int) -> str:
    """PostgreSQL refuses NUL, and no database takes half of a surrogate pair."""
    return text[:limit].replace("\0", "\ufffd").encode(errors="replace").decode()


def printable(text: str) -> str:
    """Without the control characters by which a stranger's text could steer a terminal or end a header."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]", " ", text)


def _chunks(stream: IO[bytes], limit: int, problems: list[str]) -> Iterator[bytes]:
    total, decoder = 0, None
    try:
        while chunk := stream.read(min(BLOCK_BYTES, limit - total)):
            if not total and is_utf16(chunk):
                decoder = codecs.getincrementaldecoder("utf-16")(errors="replace")
            total += len(chunk)
            yield decoder.decode(chunk).encode() if decoder else chunk
        if total >= limit and stream.read(1):
            problems.append(f"Only the first {size_in_words(limit)} were read; make the job print less.")
    except (EOFError, OSError, zlib.error) as error:
        problems.append(f"The file is cut short or damaged ({error}); what came before was read.")


def blocks(stream: IO[bytes], limit: int, problems: list[str]) -> Iterator[bytes]:
    """Whole lines, about a megabyte at a time, each block ending in a line feed."""
    rest = b""
    for chunk in _chunks(stream, limit, problems):
        cut = chunk.rfind(b"\n") + 1
        if cut:
            yield b"".join((rest, memoryview(chunk)[:cut]))
            rest = chunk[cut:]
        elif len(rest) < MAX_LINE_BYTES:
            rest += chunk
        elif (problem := f"A line over {size_in_words(MAX_LINE_BYTES)} was cut; the others were read.") not in problems:
            problems.append(problem)
    if rest:
        yield rest + b"\n"
