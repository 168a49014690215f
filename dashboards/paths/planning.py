"""Which changes would shorten a workflow: each is tried on the jobs that hold up the runs as changed so far."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import NamedTuple, Protocol

from dashboards.paths.changes import Change, Deal, Division, Sooner, Traffic
from dashboards.paths.names import matrix_of
from dashboards.paths.plays import Play, Task
from dashboards.paths.simulation import Outcome, simulate
from dashboards.queue.capacity import Capacity

MAX_ROUNDS = 4  # each tries a few changes, and each try is a whole replay
JOBS_A_ROUND = 2  # of those that hold runs up most
LEAST_SHARE = 0.1  # of the critical paths' time, for a job to be tried

# Less than this is not worth a team's effort, and is within the replay's error.
LEAST_GAIN = 0.08
LEAST_GAIN_S = 120


class Knowledge(Protocol):
    """What logs and names say of the jobs."""

    def division_of(self, name: str) -> Division | None:
        """None if its work is not known to divide."""

    def may_go_without(self, name: str, other: str) -> bool:
        """Whether the other only checks something, and makes nothing that this job would use."""


class Stage(NamedTuple):
    """Changes that help only together, on top of the stages before."""

    changes: list[Change]
    before: Traffic
    after: Traffic
    median_s: float


@dataclass(frozen=True)
class _Trial:
    traffic: Traffic
    outcomes: list[Outcome]
    change: Change | None = None

    @property
    def median_s(self) -> float:
        return median(outcome.seconds for outcome in self.outcomes)


class Plan(NamedTuple):
    stages: list[Stage]
    in_vain: Stage | None  # the first split that was tried, if nothing helps
    undividable: str  # the job that holds runs up most, if it cannot be split


def median_s(traffic: Traffic, limits: Sequence[Capacity]) -> float:
    return _try(traffic, limits).median_s


def without_waiting_s(plays: Sequence[Play]) -> float:
    """The most that hardware could save."""
    unqueued = []
    for play in plays:
        gates = [gate._replace(tasks=tuple(task._replace(wait_s=0) for task in gate.tasks)) for gate in play.gates]
        unqueued.append(replace(play, gates=tuple(gates)))
    return median_s(Traffic(unqueued), limits=())


def longest_waiter(plays: Sequence[Play]) -> Task | None:
    """Of the job and pool whose waiting has the largest share of the real critical paths, each run counting alike."""
    shares: dict[tuple[str, str], float] = defaultdict(float)
    examples = {}
    for outcome in simulate(plays, rivals=(), limits=()):
        link = outcome.last
        while link:
            key = (matrix_of(link.task.name), link.task.pool)
            shares[key] += link.task.wait_s / max(1, outcome.seconds)
            examples[key] = link.task
            link = link.before
    return examples[max(sorted(shares), key=shares.__getitem__)] if any(shares.values()) else None


def plan(traffic: Traffic, limits: Sequence[Capacity], knowledge: Knowledge) -> Plan:
    """A change that gains nothing alone is kept for a while, since two jobs can take equally long."""
    first = reached = current = _try(traffic, limits)
    stages: list[Stage] = []
    tried: list[_Trial] = []
    pending: list[Change] = []

    for _ in range(MAX_ROUNDS):
        made = [trial.change for trial in tried]
        options = _options(current, knowledge, made)
        trials = [_try(change.applied_to(current.traffic), limits, change) for change in options]
        if not trials:
            break

        current = _best(trials, current)
        tried.append(current)
        pending += [current.change] if current.change else []
        if is_worth_it(reached.median_s, current.median_s):
            pending, current = _without_needless(pending, reached, current, limits)
            stages.append(Stage(pending, reached.traffic, current.traffic, current.median_s))
            reached = current
            pending = []

    in_vain = None
    if not stages and tried and isinstance(tried[0].change, Deal):
        in_vain = Stage([tried[0].change], traffic, tried[0].traffic, tried[0].median_s)
    worst = next(iter(_holding_up(first)), "")
    return Plan(stages, in_vain, undividable=worst if worst and not knowledge.division_of(worst) else "")


def _try(traffic: Traffic, limits: Sequence[Capacity], change: Change | None = None) -> _Trial:
    return _Trial(traffic, simulate(traffic.plays, traffic.rivals, limits), change)


def is_worth_it(before_s: float, after_s: float) -> bool:
    return before_s - after_s >= max(LEAST_GAIN_S, LEAST_GAIN * before_s)


def _best(trials: Sequence[_Trial], current: _Trial) -> _Trial:
    """Of those that do about equally well, the first, which is the one that asks least."""
    least_s = min(trial.median_s for trial in trials)
    slack_s = LEAST_GAIN / 2 * current.median_s
    near = [trial for trial in trials if trial.median_s <= least_s + slack_s]
    helpful = [trial for trial in near if is_worth_it(current.median_s, trial.median_s)]
    splits = [trial for trial in near if isinstance(trial.change, Deal) and trial.change.factor > 1]
    return (helpful or splits or near)[0]


def _without_needless(
    changes: Sequence[Change], start: _Trial, together: _Trial, limits: Sequence[Capacity]
) -> tuple[list[Change], _Trial]:
    kept = list(changes)
    for change in changes[:-1]:
        others = [other for other in kept if other is not change]
        traffic = start.traffic
        for other in others:
            traffic = other.applied_to(traffic)

        trial = _try(traffic, limits)
        is_as_good = trial.median_s <= (1 + LEAST_GAIN / 4) * together.median_s
        if is_as_good and is_worth_it(start.median_s, trial.median_s):
            kept, together = others, trial
    return kept, together


def _holding_up(trial: _Trial) -> list[str]:
    """The jobs with the largest shares of the critical paths, each run counting alike."""
    shares: dict[str, float] = defaultdict(float)
    for play, outcome in zip(trial.traffic.plays, trial.outcomes, strict=True):
        link = outcome.last if 0 < outcome.seconds < math.inf else None
        while link:
            start = link.before.ended if link.before else play.begun
            shares[link.task.name] += (link.ended - start) / outcome.seconds
            link = link.before
    return sorted(shares, key=lambda name: (-shares[name], name))


def _options(trial: _Trial, knowledge: Knowledge, made: Sequence[Change | None]) -> list[Change]:
    """Those that ask least come first."""
    split = {name for change in made if isinstance(change, Deal) and change.factor > 1 for name in change.names}
    heavy_s = LEAST_SHARE * trial.median_s
    names = [name for name in _holding_up(trial) if trial.traffic.usual_s(name) >= heavy_s]

    options: list[Change] = []
    for name in [name for name in names if name not in split][:JOBS_A_ROUND]:
        options += _deals(name, trial.traffic, knowledge, split)
    for name in names[:JOBS_A_ROUND]:
        options += _sooner(name, trial.traffic, knowledge)
    return [option for option in options if option not in made]


def _deals(name: str, traffic: Traffic, knowledge: Knowledge, split: set[str]) -> Iterator[Deal]:
    division = knowledge.division_of(name)
    if not division:
        return
    if division.tests and shards_of(name, traffic) > 1:
        yield Deal({name: division}, factor=1)
    yield Deal({name: division}, factor=2)

    # The legs of a matrix often take about as long as each other.
    half_s = traffic.usual_s(name) / 2
    legs = {
        other: other_division
        for other in traffic.tasks_by_name.keys() - split
        if matrix_of(other) == matrix_of(name) and traffic.usual_s(other) > half_s
        if (other_division := knowledge.division_of(other))
    }
    if len(legs) > 1:
        yield Deal(legs, factor=2)


def shards_of(name: str, traffic: Traffic) -> int:
    """In its newest run."""
    for play in reversed(traffic.plays):
        if legs := Counter(task.leg for task in play.tasks if task.name == name):
            return max(legs.values())
    return 0


def _sooner(other: str, traffic: Traffic, knowledge: Knowledge) -> Iterator[Sooner]:
    followers: Counter[str] = Counter()
    for play in traffic.plays:
        ids = {task.job_id for task in play.tasks if task.name == other}
        followers.update({task.name for gate in play.gates if gate.needs & ids for task in gate.tasks})

    usual = [name for name, runs in followers.items() if runs > len(traffic.plays) / 2 and name != other]
    if names := sorted(name for name in usual if knowledge.may_go_without(name, other)):
        yield Sooner(names, without=other)
