"""`gh run view --log` puts the job's and the step's name before every line, each followed by a tab."""

from collections.abc import Iterator

from ingest.parsers.patterns import Pattern

HEAD_BYTES = 1000

_NAMED_LINE = Pattern(rb"[^\t\n]+\t[^\t\n]*\t(?:\xef\xbb\xbf)?\d{4}-\d\d-\d\dT[\d:.]+Z")


def without_columns(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """A log's blocks as GitHub stores them. Its first line tells whether it has the columns."""
    first = next(blocks, None)
    if first is None:
        return

    if _NAMED_LINE.match(first[:HEAD_BYTES]):
        yield _last_column(first)
        yield from map(_last_column, blocks)
    else:
        yield first
        yield from blocks


def _last_column(block: bytes) -> bytes:
    return b"\n".join([line.split(b"\t", 2)[-1] for line in block.split(b"\n")])
