"""Telling a bad machine from bad luck.

Failures are compared among the machines that ran the same job in the same period. If the machine made no difference,
each failure would be as likely to land on any of those executions.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum
from operator import attrgetter
from typing import NamedTuple

import numpy as np

FALSE_ALARMS = 0.01  # the chance of accusing any healthy machine, shared among all the comparisons made
WINDOW_WEEKS = 2  # short enough that a bad spell is not diluted

# However unlikely, less than this is not worth taking a machine out for.
MIN_FAILURES = 3
MIN_RATIO = 2.0  # times its peers' rate

# A day is bad if its rate lies this far from the peers' towards the machine's own. Nearer the peers', a spell is whole.
BAD_DAY_SHARE = 0.25

# A machine is cleared by enough good work over enough time, or by time alone, as when it has been retired.
CLEARED_AFTER_JOBS = 30
CLEARED_AFTER = timedelta(days=7)
FORGOTTEN_AFTER = timedelta(days=30)


@dataclass(frozen=True, slots=True)
class Tally:
    """One machine's work on one job in one day."""

    runner: str
    job: Hashable
    day: date
    jobs: int
    failures: int  # leaving out those that also failed on another machine
    faults: int  # gpu, disk and runner-lost
    lone: int = 0  # jobs where a test first failed in a way that it has on no other machine


class Symptom(StrEnum):
    """What machines are compared on. Each is a field of Tally."""

    FAULTS = "faults"
    LONE = "lone"
    FAILURES = "failures"


@dataclass(frozen=True)
class Suspicion:
    runner: str
    first_day: date
    last_day: date
    symptom: Symptom
    observed: int
    expected: float  # at its peers' rate
    chance: float
    cleared: bool


class _Share(NamedTuple):
    """One machine's part in a group of comparable executions."""

    all_jobs: int
    all_bad: int
    own_jobs: int
    own_bad: int

    @property
    def expected(self) -> float:
        peers_rate = (self.all_bad - self.own_bad) / (self.all_jobs - self.own_jobs)
        return peers_rate * self.own_jobs


class _Excess(NamedTuple):
    """A machine well above its peers. The least likely sorts first."""

    chance: float  # of so many or more, if the machine made no difference
    symptom: Symptom
    observed: int
    expected: float
    runner: str


class _Spell(NamedTuple):
    excess: float
    first_day: date
    last_day: date


def suspects(tallies: Sequence[Tally]) -> list[Suspicion]:
    """Looks at the whole history, and at each fortnight, so that a short bad spell is not diluted."""
    machines = len({tally.runner for tally in tallies})
    views = [[tallies], _fortnights(tallies)]

    excesses = defaultdict(list)
    spells = defaultdict(list)
    for windows in views:
        comparisons = machines * len(Symptom) * len(views) * len(windows)
        for window in windows:
            for excess in _excesses(window):
                if excess.chance < FALSE_ALARMS / comparisons:
                    excesses[excess.runner].append(excess)
                    spells[excess.runner].append(_worst_spell(window, excess))

    return [_suspicion(min(excesses[runner]), spells[runner], tallies) for runner in sorted(excesses)]


def _week(day: date) -> int:
    return day.toordinal() // 7


def _fortnights(tallies: Sequence[Tally]) -> list[Sequence[Tally]]:
    """One begins in each week, so they overlap."""
    by_week = defaultdict(list)
    for tally in tallies:
        by_week[_week(tally.day)].append(tally)

    fortnights: list[Sequence[Tally]] = []
    for first_week in sorted(by_week):
        fortnight = []
        for week in range(first_week, first_week + WINDOW_WEEKS):
            fortnight.extend(by_week.get(week, []))
        fortnights.append(fortnight)
    return fortnights


def _excesses(tallies: Sequence[Tally]) -> Iterator[_Excess]:
    for symptom in Symptom:
        for runner, shares in _shares_by_runner(tallies, symptom).items():
            observed = sum(share.own_bad for share in shares)
            expected = sum(share.expected for share in shares)
            if observed >= max(MIN_FAILURES, MIN_RATIO * expected):
                yield _Excess(_chance_of_at_least(observed, shares), symptom, observed, expected, runner)


def _shares_by_runner(tallies: Iterable[Tally], symptom: Symptom) -> dict[str, list[_Share]]:
    """Only groups in which something went wrong, and that several machines ran, say anything."""
    count_of = attrgetter(symptom)
    # Breakage comes in spells, so plain failures are compared within a week. The others are too rare for that.
    within_week = symptom is Symptom.FAILURES

    groups: dict[Hashable, list[Tally]] = defaultdict(list)
    for tally in tallies:
        key = (tally.job, _week(tally.day)) if within_week else tally.job
        groups[key].append(tally)

    shares = defaultdict(list)
    for group in groups.values():
        all_bad = sum(map(count_of, group))
        if not all_bad:
            continue

        jobs: Counter[str] = Counter()
        bad: Counter[str] = Counter()
        for tally in group:
            jobs[tally.runner] += tally.jobs
            bad[tally.runner] += count_of(tally)

        all_jobs = jobs.total()
        for runner, own_jobs in jobs.items():
            if 0 < own_jobs < all_jobs:
                shares[runner].append(_Share(all_jobs, all_bad, own_jobs, bad[runner]))
    return shares


def _chance_of_at_least(observed: int, shares: Iterable[_Share]) -> float:
    """Exact: the machine's count is a sum of one hypergeometric draw from each group."""
    distribution = np.ones(1)
    for share in shares:
        distribution = np.convolve(distribution, _hypergeometric(share.all_jobs, share.all_bad, share.own_jobs))
    return float(distribution[observed:].sum())


def _hypergeometric(population: int, marked: int, drawn: int) -> list[float]:
    """The chance of drawing no marked item, one, two and so on."""
    unmarked = population - marked
    log_all_ways = _log_choose(population, drawn)

    chances = []
    for hits in range(min(marked, drawn) + 1):
        misses = drawn - hits
        if misses > unmarked:
            chances.append(0.0)
        else:
            log_ways = _log_choose(marked, hits) + _log_choose(unmarked, misses)
            chances.append(math.exp(log_ways - log_all_ways))
    return chances


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _worst_spell(window: Sequence[Tally], excess: _Excess) -> _Spell:
    """The run of days with the greatest excess over a rate between the machine's and its peers'."""
    own = [tally for tally in window if tally.runner == excess.runner]
    tolerated = BAD_DAY_SHARE * excess.observed + (1 - BAD_DAY_SHARE) * excess.expected
    tolerated_rate = tolerated / sum(tally.jobs for tally in own)

    by_day: dict[date, float] = defaultdict(float)
    for tally in own:
        by_day[tally.day] += getattr(tally, excess.symptom) - tolerated_rate * tally.jobs

    days = sorted(by_day)
    worst = _Spell(0.0, days[0], days[-1])
    current = worst
    for day in days:
        if current.excess > 0:
            current = _Spell(current.excess + by_day[day], current.first_day, day)
        else:
            current = _Spell(by_day[day], day, day)
        worst = max(worst, current)
    return worst


def _suspicion(strongest: _Excess, spells: Sequence[_Spell], tallies: Sequence[Tally]) -> Suspicion:
    last_day = max(spell.last_day for spell in spells)
    return Suspicion(
        runner=strongest.runner,
        first_day=min(spell.first_day for spell in spells),
        last_day=last_day,
        symptom=strongest.symptom,
        observed=strongest.observed,
        expected=strongest.expected,
        chance=strongest.chance,
        cleared=_is_cleared(strongest.runner, last_day, tallies),
    )


def _is_cleared(runner: str, last_bad_day: date, tallies: Sequence[Tally]) -> bool:
    quiet_for = max(tally.day for tally in tallies) - last_bad_day
    if quiet_for > FORGOTTEN_AFTER:
        return True

    jobs_since = sum(tally.jobs for tally in tallies if tally.runner == runner and tally.day > last_bad_day)
    return jobs_since >= CLEARED_AFTER_JOBS and quiet_for >= CLEARED_AFTER
