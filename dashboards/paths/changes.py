"""What a team could change in a workflow, applied to its runs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import cycle, islice
from statistics import median
from typing import NamedTuple

from dashboards.paths.balance import balanced
from dashboards.paths.plays import Gate, Play, Task
from dashboards.paths.simulation import Rival

BLIND_HALVES = (55, 45)  # how evenly work divides, where its tests' durations are not known


class Stopped(NamedTuple):
    """A run that was not green."""

    ran: frozenset[str]  # the names of the jobs that it created
    failed: Mapping[str, float]  # when each job that failed was created


@dataclass(frozen=True)
class Traffic:
    plays: Sequence[Play]
    rivals: Sequence[Rival] = ()
    stopped: Sequence[Stopped] = ()

    @cached_property
    def runner_s(self) -> float:
        """Of a green run, on average."""
        return sum(task.run_s for play in self.plays for task in play.tasks) / len(self.plays)

    @cached_property
    def tasks_by_name(self) -> dict[str, list[Task]]:
        tasks = defaultdict(list)
        for play in self.plays:
            for task in play.tasks:
                tasks[task.name].append(task)
        return dict(tasks)

    def usual_s(self, name: str) -> float:
        return median(task.run_s for task in self.tasks_by_name[name])


@dataclass(frozen=True)
class Division:
    """How a job's work can be dealt out."""

    fixed_s: float  # that every part repeats, such as its set-up
    is_fixed_known: bool
    tests: Mapping[str, float] = field(default_factory=dict)  # their seconds, where those are known
    _shares: dict[int, list[float]] = field(default_factory=dict, compare=False)

    def shares(self, count: int) -> list[float]:
        if count not in self._shares:
            seconds = [part.seconds for part in balanced(self.tests, count)]
            if not any(seconds):
                seconds = list(islice(cycle(BLIND_HALVES), count))
            self._shares[count] = [part_s / sum(seconds) for part_s in seconds]
        return self._shares[count]

    def deal(self, shards: Sequence[Task], count: int) -> list[Task]:
        fixed_s = min(self.fixed_s, *(shard.run_s for shard in shards))
        work_s = sum(shard.run_s - fixed_s for shard in shards)
        # Where tests run side by side, their shares can be less than the longest of them takes.
        least_s = min(max(self.tests.values(), default=0), max(shard.run_s - fixed_s for shard in shards))

        shares = self.shares(count)
        seconds = [share * work_s for share in shares]
        seconds[0] = max(seconds[0], least_s)
        return [shards[place % len(shards)]._replace(run_s=fixed_s + part_s) for place, part_s in enumerate(seconds)]


@dataclass(frozen=True)
class Deal:
    """Deals each of these jobs' work to `factor` times as many parts. With 1, it only evens out their shards."""

    divisions: Mapping[str, Division]  # by the job's name
    factor: int

    @property
    def names(self) -> list[str]:
        return sorted(self.divisions)

    def applied_to(self, traffic: Traffic) -> Traffic:
        plays = [replace(play, gates=tuple(map(self._gate, play.gates))) for play in traffic.plays]
        changed = replace(traffic, plays=plays)
        part_s = {name: changed.usual_s(name) for name in self.divisions}

        rivals = []
        for rival in traffic.rivals:
            if rival.name in part_s and self.factor > 1:
                # One that failed or was cancelled early would have held both its runners until then.
                rivals += [rival._replace(run_s=min(rival.run_s, part_s[rival.name]))] * self.factor
            else:
                rivals.append(rival)
        return replace(changed, rivals=rivals)

    def _gate(self, gate: Gate) -> Gate:
        legs: dict[tuple[str, int], list[Task]] = defaultdict(list)
        for task in gate.tasks:
            legs[task.leg, 0 if task.name in self.divisions else task.job_id].append(task)

        tasks = []
        for shards in legs.values():
            division = self.divisions.get(shards[0].name)
            tasks += division.deal(shards, self.factor * len(shards)) if division else shards
        return gate._replace(tasks=tuple(tasks))


@dataclass(frozen=True)
class Sooner:
    """Lets these jobs start without waiting for another."""

    names: list[str]
    without: str

    def applied_to(self, traffic: Traffic) -> Traffic:
        plays = [self._play(play) for play in traffic.plays]
        return replace(traffic, plays=plays, rivals=[*traffic.rivals, *self.spent_in_vain(traffic)])

    def spent_in_vain(self, traffic: Traffic) -> list[Rival]:
        """They would now run also where the other fails."""
        usual = [task for task in self._usual_tasks(traffic) if task.name in self.names]
        return [
            Rival(run.failed[self.without], task.pool, task.run_s, task.name)
            for run in traffic.stopped
            if self.without in run.failed
            for task in usual
            if task.name not in run.ran
        ]

    def _usual_tasks(self, traffic: Traffic) -> list[Task]:
        def load_s(play: Play) -> float:
            return sum(task.run_s for task in play.tasks if task.name in self.names)

        return list(sorted(traffic.plays, key=load_s)[len(traffic.plays) // 2].tasks)

    def _play(self, play: Play) -> Play:
        dropped = {task.job_id for task in play.tasks if task.name == self.without}
        inherited: set[int] = set()  # what the other needed may be what these need
        for gate in play.gates:
            if any(task.job_id in dropped for task in gate.tasks):
                inherited |= gate.needs

        gates = []
        for gate in play.gates:
            moved = tuple(task for task in gate.tasks if task.name in self.names)
            if moved and gate.needs & dropped:
                gates.append(Gate((gate.needs | inherited) - dropped, moved))
                gate = gate._replace(tasks=tuple(task for task in gate.tasks if task.name not in self.names))
            gates.append(gate)
        return replace(play, gates=tuple(gates))


Change = Deal | Sooner
