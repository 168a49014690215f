"""Whether one run's legs of a matrix are shards, as far as that run shows. Nothing here reads the database."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pyroaring import BitMap

from ingest import names
from ingest.models import MatrixRun

Ground = MatrixRun.Ground

MOST_SHARED = 0.1  # of the tests; every shard may begin with the same few checks


@dataclass
class LegTests:
    """What a leg's complete sessions ran in one attempt."""

    passed: BitMap = field(default_factory=BitMap)
    failed: BitMap = field(default_factory=BitMap)  # without errors, such as a file that no shard can import
    selected: int = 0  # with those that were skipped
    is_quiet: bool = False  # it does not name all its passes


class Sign(NamedTuple):
    ground: Ground
    are_shards: bool = False


def sign_of(job_names: Collection[str], legs: Sequence[LegTests]) -> Sign:
    """`job_names` are the identities of all the legs, and `legs` are those whose tests are known."""
    says_shard = any(map(names.says_shard, job_names))
    named = [leg.passed | leg.failed for leg in legs if leg.passed]
    if _overlap(named):
        return Sign(Ground.TESTS, are_shards=False)
    if len(named) > 1 and not any(leg.is_quiet for leg in legs):
        return _sign_of_disjoint(job_names)
    if says_shard:
        return Sign(Ground.LOOKS, are_shards=True)

    are_one_size = len({leg.selected for leg in legs}) == 1
    if are_one_size and _overlap([leg.failed for leg in legs]):
        return Sign(Ground.TESTS, are_shards=False)
    if any(map(names.looks_like_shard, job_names)):
        return Sign(Ground.LOOKS, are_shards=_count_to_their_total(job_names))
    if len(legs) > 1:
        return Sign(Ground.LOOKS, are_shards=not are_one_size and _count_up(job_names))
    return Sign(Ground.NONE)


def _overlap(sets: Sequence[BitMap]) -> bool:
    seen = BitMap()
    shared = BitMap()
    for tests in sets:
        shared |= seen & tests
        seen |= tests
    return len(shared) > MOST_SHARED * len(seen)


def _sign_of_disjoint(job_names: Collection[str]) -> Sign:
    """`test (1)` and `test (8)` are the suites for one card and for eight, though they share no test."""
    are_shards = any(map(names.looks_like_shard, job_names)) or _count_up(job_names)
    return Sign(Ground.TESTS, are_shards)


def _count_to_their_total(job_names: Collection[str]) -> bool:
    """As in `(1, 3)`, `(2, 3)` and `(3, 3)`."""
    total = len(job_names)
    return set(map(names.shard_numbers, job_names)) == {(number, total) for number in range(1, total + 1)}


def _count_up(job_names: Collection[str]) -> bool:
    """From 0 or 1, with no gap."""
    numbers = sorted(number for name in job_names for number in names.shard_numbers(name))
    return numbers in (list(range(len(numbers))), list(range(1, len(numbers) + 1)))
