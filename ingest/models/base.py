from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import TypeVar

T = TypeVar("T")


def content_id(*parts: object) -> int:
    """An id made from content, so that every worker, in any order, gives a thing the same one.

    It has 53 bits, which JavaScript and spreadsheets keep exactly.
    """
    return int.from_bytes(blake2b(repr(parts).encode(errors="replace"), digest_size=7).digest()) >> 3


def batches(items: Sequence[T], size: int = 900) -> Iterator[Sequence[T]]:
    """Few enough to be one statement's parameters."""
    for start in range(0, len(items), size):
        yield items[start : start + size]
