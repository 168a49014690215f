"""The lines of a stored log of any size, with their secrets masked. Pages see a log only through these."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import IO, NamedTuple

import numpy as np

from ingest.parsers.logs.scan import LINE_HEAD, MAX_LOG_BYTES, clean, without_escapes
from ingest.parsers.redact import redact_lines
from ingest.parsers.text import blocks

# A line may be secret only because of one above it. The longest such run is a private key of 8,192 bits.
LEAD_IN_LINES = 110
LEAD_IN_BYTES = 12_000
MAX_RAW_LINE = 8 * LINE_HEAD  # at each end; room for the colours of all that is shown of a line

_PRIVATE_KEY = b"PRIVATE KEY"


class LogLine(NamedTuple):
    number: int
    text: str
    styled: str  # with its colour codes, unless it held a secret


class _Block(NamedTuple):
    first_line: int
    line_count: int
    data: bytes


def lines_between(stream: IO[bytes], first: int, last: int) -> list[LogLine]:
    start = max(1, first - LEAD_IN_LINES)
    raw_lines = [_shortened(line) for line in islice(_lines_from(stream, start), last - start + 1)]
    if not raw_lines:
        return []

    plain = [clean(line) for line in without_escapes(b"\n".join(raw_lines) + b"\n").split(b"\n")[:-1]]
    lines = []
    for index, text in enumerate(redact_lines(plain)):
        styled = clean(raw_lines[index]) if text == plain[index] else text
        lines.append(LogLine(start + index, text, styled))
    return lines[first - start :]


def lines_with(stream: IO[bytes], text: str) -> Iterator[LogLine]:
    """For plain text, in any letter case. What is masked is not found, or a key could be guessed letter by letter."""
    needle = text.encode().lower()
    end_of_last_block = b""
    for block in _numbered_blocks(stream):
        plain = end_of_last_block + without_escapes(block.data)
        lowered = plain.lower()
        number = block.first_line
        counted_to = len(end_of_last_block)

        found = lowered.find(needle, counted_to)
        while found >= 0:
            start = plain.rfind(b"\n", 0, found) + 1
            end = plain.find(b"\n", found)
            number += plain.count(b"\n", counted_to, start)
            counted_to = start

            whole = clean(plain[start:end])
            shown = redact_lines([*_lead_in(plain, start), whole])[-1]
            if shown == whole or needle in shown.encode().lower():
                yield LogLine(number, shown, shown)
            found = lowered.find(needle, end + 1)
        end_of_last_block = plain[-LEAD_IN_BYTES:]


def _lead_in(data: bytes, start: int) -> Sequence[str]:
    """Only a private key reaches further than the next line."""
    before = data[max(0, start - LEAD_IN_BYTES) : start]
    lines = before.split(b"\n")[:-1]
    needed = lines if _PRIVATE_KEY in before else lines[-1:]
    return [clean(line) for line in needed]


def _shortened(line: bytes) -> bytes:
    if len(line) > 2 * MAX_RAW_LINE:
        return line[:MAX_RAW_LINE] + line[-MAX_RAW_LINE:]
    return line


def _numbered_blocks(stream: IO[bytes]) -> Iterator[_Block]:
    first_line = 1
    for data in blocks(stream, MAX_LOG_BYTES, []):
        # This is far quicker than bytes.count.
        line_count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        yield _Block(first_line, line_count, data)
        first_line += line_count


def _lines_from(stream: IO[bytes], first: int) -> Iterator[bytes]:
    """Blocks that end before `first` are only counted, never split."""
    for block in _numbered_blocks(stream):
        skipped = max(0, first - block.first_line)
        if skipped < block.line_count:
            yield from block.data.split(b"\n")[skipped:-1]
