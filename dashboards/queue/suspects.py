"""Telling a bad machine from bad luck.

Failures are compared among the machines that ran the same job in the same period. If the machine made no difference,
each failure would be as likely to land on any of those executions.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from dashboards.queue.arrays import Numbers, Rows, groups_of, summed, sums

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

# One machine's work on one job in one day.
TALLY = np.dtype(
    [
        ("runner", "i8"),  # its place among the names
        ("job", "i8"),  # a small number
        ("day", "i8"),  # an ordinal
        ("jobs", "i8"),
        ("failures", "i8"),  # leaving out those that also failed on another machine
        ("faults", "i8"),  # gpu, disk and runner-lost
        ("lone", "i8"),  # jobs where a test first failed in a way that it has on no other machine
    ]
)


class Tallies(NamedTuple):
    names: Sequence[str]  # of the machines, sorted
    rows: Rows


class Symptom(StrEnum):
    """What machines are compared on. Each is a column of TALLY."""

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


class _Excess(NamedTuple):
    """A machine well above its peers. The least likely sorts first."""

    chance: float  # of so many or more, if the machine made no difference
    symptom: Symptom
    observed: int
    expected: float
    runner: int


class _Spell(NamedTuple):
    excess: float
    first_day: date
    last_day: date


def suspects(tallies: Tallies) -> list[Suspicion]:
    """Looks at the whole history, and at each fortnight, so that a short bad spell is not diluted."""
    days = tallies.rows
    if not len(days):
        return []

    # Only the spell of a machine that is accused needs single days.
    weeks = summed(days, groups_of(days["runner"], days["job"], _week(days)), ["jobs", *Symptom])
    machines = len(np.unique(weeks["runner"]))
    numbers = np.unique(_week(weeks)).tolist()
    whole = range(numbers[0], numbers[-1] + 1)
    fortnights = [range(first, first + WINDOW_WEEKS) for first in numbers]  # one begins in each week, so they overlap
    views = [[whole], fortnights]

    excesses = defaultdict(list)
    spells = defaultdict(list)
    for windows in views:
        comparisons = machines * len(Symptom) * len(views) * len(windows)
        for window in windows:
            for excess in _excesses(_within(weeks, window)):
                if excess.chance < FALSE_ALARMS / comparisons:
                    own = days[days["runner"] == excess.runner]
                    excesses[excess.runner].append(excess)
                    spells[excess.runner].append(_worst_spell(_within(own, window), excess))

    return [_suspicion(min(excesses[runner]), spells[runner], tallies) for runner in sorted(excesses)]


def _week(rows: Rows) -> Numbers:
    return rows["day"] // 7


def _within(rows: Rows, weeks: range) -> Rows:
    week = _week(rows)
    return rows.compress((weeks.start <= week) & (week < weeks.stop))


def _excesses(weeks: Rows) -> Iterator[_Excess]:
    over_all_weeks = summed(weeks, groups_of(weeks["runner"], weeks["job"]), ["jobs", *Symptom])
    for symptom in Symptom:
        # Breakage comes in spells, so plain failures are compared within a week. The others are too rare for that.
        if symptom is Symptom.FAILURES:
            yield from _excesses_in_groups(weeks, groups_of(weeks["job"], _week(weeks)), symptom)
        else:
            yield from _excesses_in_groups(over_all_weeks, over_all_weeks["job"], symptom)


def _excesses_in_groups(rows: Rows, groups: Numbers, symptom: Symptom) -> Iterator[_Excess]:
    """A machine has one row in a group. A group says something only if several ran it and something went wrong."""
    jobs = rows["jobs"]
    bad = rows[symptom]
    shares = np.array([sums(groups, jobs)[groups], sums(groups, bad)[groups], jobs, bad])
    all_jobs, all_bad, _jobs, _bad = shares
    is_telling = (all_bad > 0) & (jobs > 0) & (jobs < all_jobs)

    runners = rows["runner"][is_telling]
    shares = shares[:, is_telling]
    all_jobs, all_bad, own_jobs, own_bad = shares
    observed = sums(runners, own_bad)
    expected = np.bincount(runners, weights=(all_bad - own_bad) / (all_jobs - own_jobs) * own_jobs)

    for runner in np.flatnonzero(observed >= np.maximum(MIN_FAILURES, MIN_RATIO * expected)).tolist():
        own_shares = map(_Share._make, shares[:, runners == runner].T.tolist())
        chance = _chance_of_at_least(observed[runner], own_shares)
        yield _Excess(chance, symptom, int(observed[runner]), float(expected[runner]), runner)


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


def _worst_spell(own: Rows, excess: _Excess) -> _Spell:
    """The run of days with the greatest excess over a rate between the machine's and its peers'."""
    tolerated = BAD_DAY_SHARE * excess.observed + (1 - BAD_DAY_SHARE) * excess.expected
    tolerated_rate = tolerated / int(own["jobs"].sum())

    by_day: dict[date, float] = {}
    for total in summed(own, groups_of(own["day"]), ["jobs", excess.symptom]):
        by_day[date.fromordinal(total["day"])] = total[excess.symptom] - tolerated_rate * total["jobs"]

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


def _suspicion(strongest: _Excess, spells: Sequence[_Spell], tallies: Tallies) -> Suspicion:
    last_day = max(spell.last_day for spell in spells)
    return Suspicion(
        runner=tallies.names[strongest.runner],
        first_day=min(spell.first_day for spell in spells),
        last_day=last_day,
        symptom=strongest.symptom,
        observed=strongest.observed,
        expected=strongest.expected,
        chance=strongest.chance,
        cleared=_is_cleared(strongest.runner, last_day, tallies.rows),
    )


def _is_cleared(runner: int, last_bad_day: date, days: Rows) -> bool:
    quiet_for = date.fromordinal(days["day"].max()) - last_bad_day
    if quiet_for > FORGOTTEN_AFTER:
        return True

    since = (days["runner"] == runner) & (days["day"] > last_bad_day.toordinal())
    jobs_since = int(days["jobs"][since].sum())
    return jobs_since >= CLEARED_AFTER_JOBS and quiet_for >= CLEARED_AFTER
