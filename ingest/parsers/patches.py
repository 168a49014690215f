"""The words on the lines that a patch changes. Only their hashes are kept, since a patch can hold a secret."""

import zlib
from typing import NamedTuple

from ingest.parsers.patterns import Pattern

MAX_PATCH = 40_000  # characters of one file's patch that are read
SHORTEST_WORD = 3

# A hyphen joins the parts of a flag or a package, but not a version to either: flash-attn-2.7 holds flash-attn.
_WORD = Pattern(r"[A-Za-z_]\w*(?:-[A-Za-z]\w*)*")


class PatchWords(NamedTuple):
    added: list[int]
    removed: list[int]


def words_in(text: str) -> list[str]:
    return [word for word in _WORD.findall(text) if len(word) >= SHORTEST_WORD]


def word_key(word: str) -> int:
    """The same for `max_len`, `--max-len` and `MAX_LEN`."""
    return zlib.crc32(word.lower().replace("-", "_").strip("_").encode(errors="replace"))


def patch_words(patch: str) -> PatchWords:
    lines = patch[:MAX_PATCH].split("\n")
    return PatchWords(added=_keys_of(lines, "+"), removed=_keys_of(lines, "-"))


def _keys_of(lines: list[str], sign: str) -> list[int]:
    pieces = {piece for line in lines if line.startswith(sign) for piece in line[1:].split()}
    return sorted({word_key(word) for word in words_in(" ".join(pieces))})
