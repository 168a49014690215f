"""Telling a bad machine from bad luck.

Failures are compared among the machines that ran the same job in the same period. If the machine made no difference,
each failure would be as likely to land on any of those executions.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

FALSE_ALARMS = 0.01  # the chance of accusing any healthy machine, shared among all the comparisons made
MIN_FAILURES, MIN_RATIO = 3, 2.0
WINDOW_WEEKS = 2
CLEARED_AFTER = 30  # jobs without a failure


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


@dataclass(frozen=True)
class Suspicion:
    runner: str
    first_day: date
    last_day: date
    what: str  # "failures", "faults" or "lone"
    observed: int
    expected: float  # at its peers' rate
    chance: float
    cleared: bool


def _hypergeometric(population: int, marked: int, drawn: int) -> list[float]:
    def log_choose(n: int, k: int) -> float:
        return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)

    return [
        math.exp(log_choose(marked, k) + log_choose(population - marked, drawn - k) - log_choose(population, drawn))
        if drawn - k <= population - marked
        else 0.0
        for k in range(min(marked, drawn) + 1)
    ]


def _week(day: date) -> int:
    return day.toordinal() // 7


def _excesses(
    tallies: Iterable[Tally], what: str, stratum: Callable[[Tally], Hashable]
) -> dict[str, tuple[int, float, float]]:
    """For each machine well above its peers: its count, the count at their rate, and the exact chance of so many."""
    cells: dict[Hashable, dict[str, list[int]]] = defaultdict(lambda: defaultdict(lambda: [0, 0]))
    for tally in tallies:
        cell = cells[stratum(tally)][tally.runner]
        cell[0] += tally.jobs
        cell[1] += getattr(tally, what)
    strata = defaultdict(list)
    for runners in cells.values():
        jobs, bad = (sum(cell[n] for cell in runners.values()) for n in (0, 1))
        for runner, (own_jobs, own_bad) in runners.items():
            if bad and 0 < own_jobs < jobs:
                strata[runner].append((jobs, bad, own_jobs, own_bad))
    found = {}
    for runner, rows in strata.items():
        observed = sum(row[3] for row in rows)
        expected = sum((bad - own_bad) / (jobs - own_jobs) * own_jobs for jobs, bad, own_jobs, own_bad in rows)
        if observed >= max(MIN_FAILURES, MIN_RATIO * expected):
            distribution = np.ones(1)
            for jobs, bad, own_jobs, _ in rows:
                distribution = np.convolve(distribution, _hypergeometric(jobs, bad, own_jobs))
            found[runner] = observed, expected, float(distribution[observed:].sum())
    return found


def suspects(tallies: Sequence[Tally]) -> list[Suspicion]:
    """Looks at the whole history, and at each fortnight, so that a short bad spell is not diluted."""
    by_week = defaultdict(list)
    for tally in tallies:
        by_week[_week(tally.day)].append(tally)
    fortnights = [[t for n in range(WINDOW_WEEKS) for t in by_week.get(week + n, ())] for week in sorted(by_week)]
    runners = len({tally.runner for tally in tallies})
    # Breakage comes in spells, so plain failures are compared within a week. The others are too rare for that.
    tests: dict[str, Callable[[Tally], Hashable]] = {
        "faults": lambda t: t.job,
        "lone": lambda t: t.job,
        "failures": lambda t: (t.job, _week(t.day)),
    }
    hits = defaultdict(list)
    for windows in ([list(tallies)], fortnights):
        for window in windows:
            for what, stratum in tests.items():
                for runner, (observed, expected, chance) in _excesses(window, what, stratum).items():
                    if chance < FALSE_ALARMS / (runners * len(tests) * 2 * len(windows)):
                        days = _spell([tally for tally in window if tally.runner == runner], what, observed, expected)
                        hits[runner].append((chance, what, observed, expected, days))
    return [_suspicion(runner, found, tallies) for runner, found in sorted(hits.items())]


def _spell(own: Sequence[Tally], what: str, observed: int, expected: float) -> tuple[date, date]:
    """The run of days with the greatest excess over a rate between the machine's and its peers'."""
    rate = (observed + 3 * expected) / 4 / sum(tally.jobs for tally in own)
    excess: dict[date, float] = defaultdict(float)
    for tally in own:
        excess[tally.day] += getattr(tally, what) - rate * tally.jobs
    best, running, start = (0.0, min(excess), max(excess)), 0.0, min(excess)
    for day in sorted(excess):
        start, running = (day, excess[day]) if running <= 0 else (start, running + excess[day])
        best = max(best, (running, start, day))
    return best[1], best[2]


def _suspicion(
    runner: str, hits: list[tuple[float, str, int, float, tuple[date, date]]], tallies: Sequence[Tally]
) -> Suspicion:
    chance, what, observed, expected, _ = min(hits)
    first, last = min(hit[4][0] for hit in hits), max(hit[4][1] for hit in hits)
    since = sum(tally.jobs for tally in tallies if tally.runner == runner and tally.day > last)
    quiet_for = max(tally.day for tally in tallies) - last
    cleared = (since >= CLEARED_AFTER and quiet_for >= timedelta(days=7)) or quiet_for > timedelta(days=30)
    return Suspicion(runner, first, last, what, observed, expected, chance, cleared)
