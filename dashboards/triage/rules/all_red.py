"""Whether nearly every pull request has been red for longer than this repository's usual luck explains."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from math import comb
from typing import NamedTuple

MIN_AUTHORS = 3
REDS_FOR_A_PASS = 5  # one in so many may pass meanwhile: it has a warm cache, or is the cure
PASSES_TO_END = 2  # among the latest few pull requests
LATEST_FEW = 3
CHANCE = 0.02  # at most, that a history of this length holds such a stretch by itself
ASSUMED_PASSES = 5  # with one failure, they stand in for a history that is short
HIGHEST_USUAL_RATE = 0.7  # being nearly always red is trouble, however usual
PLENTY = 60  # of red pull requests, which no rate explains
LATEST_REDS = 20
MOST = 0.75  # of pull requests; a workflow that fewer run cannot make them all red


class RedRun(NamedTuple):
    id: int
    workflow_id: int


@dataclass(frozen=True)
class Push:
    """One commit of a pull request, with all its runs."""

    change: str  # the pull request, whose number a fork's run may not tell
    author: str
    at: datetime
    updated_at: datetime
    number: int | None = None
    red_runs: Sequence[RedRun] = ()
    passed_workflows: frozenset[int] = frozenset()
    is_running: bool = False

    @property
    def has_passed(self) -> bool:
        return not (self.red_runs or self.is_running)


class Stretch(NamedTuple):
    red: list[Push]  # the latest of each pull request that is red, oldest first
    passed: int  # pull requests
    began_at: datetime
    usual_rate: float | None  # of red pushes, before it


def red_stretch(oldest_first: Sequence[Push]) -> Stretch | None:
    """The one that is going on. Once it has been too long for chance, it lasts until pull requests pass."""
    pushes = _telling(oldest_first)
    start = _start_of_last_stretch(pushes)
    earlier = [push for push in pushes[:start] if push.red_runs or push.has_passed]
    earlier_reds = sum(bool(push.red_runs) for push in earlier)
    rate = min((earlier_reds + 1) / (len(earlier) + 1 + ASSUMED_PASSES), HIGHEST_USUAL_RATE)

    latest: dict[str, Push] = {}
    decided: dict[str, Push] = {}
    is_beyond_chance = False
    for push in pushes[start:]:
        latest[push.change] = push
        if push.red_runs or push.has_passed:
            decided[push.change] = push
        if push.red_runs and not is_beyond_chance:
            is_beyond_chance = _is_beyond_chance(list(latest.values()), rate, tries=len(earlier) + 1)
    if not is_beyond_chance:
        return None

    red = sorted((push for push in decided.values() if push.red_runs), key=lambda push: push.at)
    usual_rate = earlier_reds / len(earlier) if earlier else None
    return Stretch(red, len(decided) - len(red), pushes[start].at, usual_rate)


def _telling(pushes: Sequence[Push]) -> list[Push]:
    """Without passes that skipped the workflow that fails most, as changes to documents do, unless most skip it."""
    reds = [push for push in pushes if push.red_runs][-LATEST_REDS:]
    failures = Counter(run.workflow_id for push in reds for run in push.red_runs)
    worst = max(sorted(failures), key=failures.__getitem__, default=None)
    telling = [push for push in pushes if not push.has_passed or worst in push.passed_workflows]
    is_usual_check = len({push.change for push in telling}) >= MOST * len({push.change for push in pushes})
    return telling if is_usual_check else list(pushes)


def _start_of_last_stretch(pushes: Sequence[Push]) -> int:
    """Past the end, if pull requests are passing."""
    start = None
    results: dict[str, bool] = {}  # whether each has passed, the latest last
    for index, push in enumerate(pushes):
        if push.red_runs and start is None:
            start = index
            results = {}
        if start is None or not (push.red_runs or push.has_passed):
            continue

        results.pop(push.change, None)
        results[push.change] = push.has_passed
        is_too_short_for_a_pass = push.has_passed and len(results) <= MIN_AUTHORS
        if is_too_short_for_a_pass or sum(list(results.values())[-LATEST_FEW:]) >= PASSES_TO_END:
            start = None
    return len(pushes) if start is None else start


def _is_beyond_chance(latest: Sequence[Push], rate: float, tries: int) -> bool:
    """What is still running counts as a pass, since failures come in sooner than passes do."""
    red = [push for push in latest if push.red_runs]
    others = len(latest) - len(red)
    if others * REDS_FOR_A_PASS > len(red) or len({push.author for push in red}) < MIN_AUTHORS:
        return False
    if len(red) >= PLENTY:
        return True

    total = len(latest)
    chance = sum(comb(total, passes) * (1 - rate) ** passes * rate ** (total - passes) for passes in range(others + 1))
    return chance * tries <= CHANCE
