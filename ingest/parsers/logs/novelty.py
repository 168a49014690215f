"""What a job prints when it passes. A line that is there too is not why the job failed."""

import string
import zlib
from array import array
from bisect import bisect_left
from collections.abc import Iterable
from typing import IO, Self

import numpy as np

from ingest.parsers.logs.columns import without_columns
from ingest.parsers.logs.prefixes import split_line
from ingest.parsers.logs.scan import LINE_HEAD, MAX_LOG_BYTES, without_escapes
from ingest.parsers.patterns import Pattern
from ingest.parsers.redact import redact_text
from ingest.parsers.signatures import mask
from ingest.parsers.text import blocks

SKETCH_FORMAT = 1  # raise it with any change to how lines are hashed, since baselines are stored
MAX_FORMS = 50_000  # 200 KB; few logs have a tenth as many different forms
MAX_WORDS = 40  # of a line that count towards its form

_STORED_HASH = np.dtype("<u4")
_BYTE_ORDER_MARK = "\ufeff".encode()
_SEPARATORS = (string.punctuation + "\t").encode()
_WORDS_AND_ZEROS = bytes.maketrans(b"123456789" + _SEPARATORS, b"0" * 9 + b" " * len(_SEPARATORS))
_ZERO = ord("0")
_EXIT_STATUS = Pattern(r"(?i)\b(?:(?:exit|return|error) ?(?:code|status)|signal)[ :=]*-?\d+")
_MASKS_AND_SPACES = Pattern(r"\*\*\*|<path>|<id>|N bytes|N|\s|\x{FFFD}")


def line_form(line_text: str) -> str:
    """A cleaned line without its prefix and with what varies masked, for people to read. Empty if no word is left."""
    body = split_line(redact_text(line_text)).body
    form = mask(body)
    if status := _EXIT_STATUS.search(body):  # it tells one failure from another, so it is kept
        form = f"{mask(body[: status.start()])} {status[0]} {mask(body[status.end() :])}".strip()

    has_letters = any(character.isalpha() for character in "".join(literal_parts(form)))
    return form if has_letters else ""


def literal_parts(form: str) -> list[str]:
    """The pieces of a form that every line of that form holds, in order."""
    return [part for part in _MASKS_AND_SPACES.split(form) if part]


def _hash(translated_line: bytes) -> int:
    """Of the words that have no digit. That drops times, counts, hashes and most temporary names."""
    words = [word for word in translated_line[:LINE_HEAD].split() if _ZERO not in word]
    return zlib.crc32(b" ".join(words[:MAX_WORDS]))


def _hash_of_text(line_text: str) -> int:
    return _hash(line_text.encode(errors="replace").translate(_WORDS_AND_ZEROS))


def _hashes_of_block(block: bytes) -> set[int]:
    """Masking is one native pass, after which most lines are repeats that Python never sees."""
    plain = without_escapes(block).replace(_BYTE_ORDER_MARK, b"")
    distinct_lines = set(plain.translate(_WORDS_AND_ZEROS).splitlines())
    return {_hash(line) for line in distinct_lines}


class Baseline:
    """The hashes of the forms of a passing log's lines. It never changes once made.

    Past MAX_FORMS it keeps the smallest hashes, which are a fair sample whatever the order of the logs. Of a line
    outside that sample it cannot tell: it neither `knows` it nor finds that it `is_new`.
    """

    __slots__ = ("_hashes",)

    def __init__(self, hashes: Iterable[int] = ()) -> None:
        self._hashes = array("I", sorted(set(hashes))[:MAX_FORMS])

    @classmethod
    def of(cls, stream: IO[bytes]) -> Self:
        hashes: set[int] = set()
        for block in without_columns(blocks(stream, MAX_LOG_BYTES, [])):
            hashes |= _hashes_of_block(block)
            if len(hashes) > 2 * MAX_FORMS:
                hashes = set(sorted(hashes)[:MAX_FORMS])
        return cls(hashes)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises ValueError for bytes that `to_bytes` cannot have written."""
        return cls(np.frombuffer(data, _STORED_HASH).tolist())

    def to_bytes(self) -> bytes:
        return np.array(self._hashes, _STORED_HASH).tobytes()

    def knows(self, line_text: str) -> bool:
        """Takes a line as `scan.clean` gives it. A line with no words says nothing new, so it is always known."""
        return bool(self) and self._holds(_hash_of_text(line_text))

    def is_new(self, line_text: str) -> bool:
        if not self:
            return False

        line_hash = _hash_of_text(line_text)
        is_sampled = len(self._hashes) < MAX_FORMS or line_hash <= self._hashes[-1]
        return is_sampled and not self._holds(line_hash)

    def _holds(self, line_hash: int) -> bool:
        if line_hash == _hash(b""):
            return True
        position = bisect_left(self._hashes, line_hash)
        return position < len(self._hashes) and self._hashes[position] == line_hash

    def __or__(self, other: "Baseline") -> "Baseline":
        return Baseline(self._hashes + other._hashes)

    def __len__(self) -> int:
        return len(self._hashes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Baseline) and self._hashes == other._hashes

    def __hash__(self) -> int:
        return hash(self._hashes.tobytes())


NO_BASELINE = Baseline()
