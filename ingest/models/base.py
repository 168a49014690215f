from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import TypeVar

T = TypeVar("T")


def content_id(*parts: object) -> int:
    """An id made from content, so that every worker, in any order, gives a thing the same one.

    It has 53 bits, which JavaScript and spreadsheets keep exactly. It hashes how the parts print, and ids are
    stored, so their types must stay as they are.
    """
    content = repr(parts).encode(errors="replace")
    seven_bytes = blake2b(content, digest_size=7).digest()
    return int.from_bytes(seven_bytes) >> 3


def batches(items: Sequence[T], size: int = 900) -> Iterator[Sequence[T]]:
    """Few enough to be one statement's parameters."""
    for start in range(0, len(items), size):
        yield items[start : start + size]
