"""Jobs' names that differ only in their versions, as `test (3.11, cu121)` and `test (3.11, cu124)` do."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple, Self

_OF_A_VERSION = frozenset("0123456789.")

Version = tuple[int, ...]


class VersionedName(NamedTuple):
    words: tuple[str, ...]  # with "" for each version
    versions: tuple[Version, ...]

    @classmethod
    def of(cls, name: str) -> Self:
        words = []
        versions = []
        for is_version, characters in groupby(name, key=_OF_A_VERSION.__contains__):
            part = "".join(characters)
            words.append("" if is_version else part)
            if is_version:
                versions.append(tuple(int(number) for number in part.split(".") if number))
        return cls(tuple(words), tuple(versions))

    def bumps_to(self, other: Self) -> int:
        """How many versions differ, of two names with the same words."""
        return sum(own != theirs for own, theirs in zip(self.versions, other.versions, strict=True))

    def has_nearer(self, other: Self, thirds: Iterable[Self]) -> bool:
        """Whether a third lies between the two, as 3.12 does where 3.9 goes and 3.13 comes."""
        spans = [sorted(pair) for pair in zip(self.versions, other.versions, strict=True)]
        alike = [third for third in thirds if third.words == self.words]
        return any(
            all(low <= version <= high for (low, high), version in zip(spans, third.versions, strict=True))
            for third in alike
        )
