"""What a label's spelling shows: that it holds its run's id, or that it could be random."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ingest import names
from ingest.parsers.patterns import Match, Pattern, escape

NUMBER = "*"  # stands for a run's id, an attempt or a job's index
CHARACTER = "?"  # stands for each character of a random label. Both are wildcards, so users' patterns still match
FOLDED_MARKS = (NUMBER, CHARACTER)
UNMISTAKABLE_ID = 100_000  # a young GitHub Enterprise Server has runs as low as the number in `ubuntu-2204`

_NUMBER_AND_COUNTERS = Pattern(r"(\d+)((?:[-_]\d{1,3}\b){0,2})")
_BEFORE_RUN_ID = Pattern(r"(?:^|,)(?:runs-on=|cirun-[^,]*--|codebuild-[^,]*-)$")
_RUNS_ON_TAG = Pattern(r"runs-on=\*[^/,]*")  # up to the first setting, it only keeps jobs apart
_COUNTER = Pattern(r"-\d+\b")
_DIGITS = Pattern(r"\d+")

_RANDOM_ENDING = Pattern(r"(|.*?[-_=:])([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[a-z0-9]{5,})")
_FOLDED_ENDING = Pattern(r"\?{5,}")
_SCRAMBLED = Pattern(r"[a-z]\d+[a-z]|\d[a-z]+\d")
_USUAL_WORD = Pattern(r"hosted|latest|linux|macos|windows|ubuntu|a(?:rm|md|arch)64|\d*x?large|medium|small")
_GRAPHICS_CARD = Pattern(r"[1-5]0[5-9]0(?:d|s|ti)")


class Ending(NamedTuple):
    """The end of one of a pool's labels, which may be random."""

    text: str
    folded_pool: str  # the pool's name if it is

    @property
    def is_scrambled(self) -> bool:
        """As about half of all random labels are, and few that a person chose."""
        return bool(_SCRAMBLED.search(self.text))


def pool_of(labels: list[str], group: str, run_id: int) -> str:
    return without_run_id(names.pool_of(labels, group), run_id)


def is_folded(pool: str) -> bool:
    """Then each run has machines of its own, which can take no other run's jobs."""
    return any(mark in pool for mark in FOLDED_MARKS)


def for_people(pool: str) -> str:
    """A row of question marks looks like broken text."""
    return _FOLDED_ENDING.sub(lambda _ending: "(random)", pool)


def without_run_id(pool: str, run_id: int) -> str:
    """An attempt or a job's index that follows the id goes with it."""
    if str(run_id) not in pool:
        return pool

    def folded(match: Match[str]) -> str:
        number, counters = match.groups()
        is_sure = run_id >= UNMISTAKABLE_ID or _BEFORE_RUN_ID.search(pool[: match.start()])
        if number == str(run_id) and is_sure:
            return NUMBER + _DIGITS.sub(NUMBER, counters)
        return match[0]

    named = _NUMBER_AND_COUNTERS.sub(folded, pool)
    return _RUNS_ON_TAG.sub(lambda tag: _COUNTER.sub(f"-{NUMBER}", tag[0]), named)


@lru_cache(maxsize=names.CACHED_NAMES)
def spells_out(patterns: tuple[str, ...], pool: str) -> bool:
    """Whether a user's pattern is this pool with digits or wildcards for its numbers, as in `cirun-gpu--1?????????`."""
    if NUMBER not in pool:
        return False
    spelled = Pattern(r"[\d?*]+".join(map(escape, pool.split(NUMBER))))
    return any(spelled.fullmatch(pattern.lower()) for pattern in patterns)


def endings_of(pool: str) -> Iterator[Ending]:
    """Those that could be random. A word can, so this alone is no reason to fold one."""
    if pool.startswith("group:"):
        return
    labels = pool.split(",")
    for label in labels:
        match = _RANDOM_ENDING.fullmatch(label)
        if not match or _has_a_meaning(match[2]):
            continue
        start, text = match.groups()
        others = [other for other in labels if other != label]
        yield Ending(text, ",".join(sorted([*others, start + CHARACTER * len(text)])))


def _has_a_meaning(text: str) -> bool:
    """Within a longer text, such as a UUID, a card's name is chance."""
    if "-" in text:
        return False
    cards = (text, text.removesuffix("gpu"), text.removeprefix("gpu"))
    is_card = any(map(names.names_accelerator, cards)) or _GRAPHICS_CARD.fullmatch(text)
    return bool(is_card or _USUAL_WORD.fullmatch(text))
