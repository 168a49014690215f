"""Runs played again on their pools' capacity, among everything else that used those pools.

The fleets' own replay knows when each job arrives. Here that depends on when the jobs before it end.
"""

import heapq
import math
from bisect import bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import NamedTuple

from dashboards.paths.plays import Gate, Play, Task
from dashboards.queue.capacity import Capacity, Member


class Rival(NamedTuple):
    """A job of another run, which comes when it really came."""

    created: float
    pool: str
    run_s: float
    name: str = ""  # as a summary has it, if it is of the same workflow
    gives_up_at: float = math.inf  # it was cancelled in the queue


class Link(NamedTuple):
    """A task as it was played."""

    task: Task
    ended: float
    before: "Link | None"  # the last to end of those that it needs


class Outcome(NamedTuple):
    seconds: float  # infinite if a job found no machine
    last: Link | None


class _Request(NamedTuple):
    created: float
    run_s: float
    gives_up_at: float = math.inf
    on_end: Callable[[], None] | None = None


class _Clock:
    def __init__(self) -> None:
        self.now = -math.inf
        self._due: list[tuple[float, int, Callable[[], None]]] = []
        self._order = count()

    def at(self, moment: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._due, (moment, next(self._order), action))

    def run(self) -> None:
        while self._due:
            self.now, _order, action = heapq.heappop(self._due)
            action()


class _Fleet:
    """First come, first served."""

    def __init__(self, capacity: Capacity, clock: _Clock) -> None:
        self.clock = clock
        self.startup_s = capacity.startup_s
        self.turnover_s = capacity.turnover_s
        self.queues: dict[str, deque[_Request]] = defaultdict(deque)

        slot = Member("", frozenset(capacity.pools), joined=-math.inf, left=None, outages=[])
        self.machines = capacity.machines or [slot] * (capacity.slots or 0)
        self.idle: dict[int, None] = {}  # an ordered set of their numbers: longest idle first
        for number, machine in enumerate(self.machines):
            clock.at(machine.joined, partial(self._find_work, number))

    def submit(self, pool: str, request: _Request) -> None:
        self.queues[pool].append(request)
        while self.queues[pool]:
            number = next((number for number in self.idle if pool in self.machines[number].pools), None)
            if number is None:
                return
            del self.idle[number]
            self._find_work(number)

    def _find_work(self, number: int) -> None:
        machine = self.machines[number]
        now = self.clock.now
        if machine.left is not None and now > machine.left:
            return

        outage = bisect_right(machine.outages, now, key=lambda span: span[1])
        if outage < len(machine.outages) and machine.outages[outage][0] <= now:
            self.clock.at(machine.outages[outage][1], partial(self._find_work, number))
            return

        request = self._take_oldest(machine)
        if request is None:
            self.idle[number] = None
            return

        end = min(now + self.startup_s + request.run_s, request.gives_up_at)
        self.clock.at(end + self.turnover_s, partial(self._find_work, number))
        if request.on_end:
            self.clock.at(end, request.on_end)

    def _take_oldest(self, machine: Member) -> _Request | None:
        while waiting := [(self.queues[pool][0].created, pool) for pool in machine.pools if self.queues[pool]]:
            _created, pool = min(waiting)
            request = self.queues[pool].popleft()
            if request.gives_up_at > self.clock.now:
                return request
        return None


@dataclass
class _Run:
    play: Play
    clock: _Clock
    fleets: dict[str, _Fleet]  # by pool
    last: Link | None = None
    unfinished: int = 0
    needs_left: list[int] = field(default_factory=list)  # for each gate
    gates_after: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))  # by the job's id

    def begin(self) -> None:
        parts = Counter(task.job_id for task in self.play.tasks)
        self.unfinished = parts.total()
        for number, gate in enumerate(self.play.gates):
            self.needs_left.append(sum(parts[job_id] for job_id in gate.needs))
            for job_id in gate.needs:
                self.gates_after[job_id].append(number)
            if not self.needs_left[number]:
                self._open(gate)

    def _open(self, gate: Gate) -> None:
        for task in gate.tasks:
            self.clock.at(self.clock.now + task.held_s, partial(self._create, task, self.last if gate.needs else None))

    def _create(self, task: Task, before: Link | None) -> None:
        on_end = partial(self._end, task, before)
        if fleet := self.fleets.get(task.pool):
            fleet.submit(task.pool, _Request(self.clock.now, task.run_s, on_end=on_end))
        else:
            self.clock.at(self.clock.now + task.wait_s + task.run_s, on_end)

    def _end(self, task: Task, before: Link | None) -> None:
        self.last = Link(task, self.clock.now, before)
        self.unfinished -= 1
        for number in self.gates_after[task.job_id]:
            self.needs_left[number] -= 1
            if not self.needs_left[number]:
                self._open(self.play.gates[number])

    @property
    def outcome(self) -> Outcome:
        if self.unfinished or not self.last:
            return Outcome(math.inf, None)
        return Outcome(self.last.ended - self.play.begun, self.last)


def simulate(plays: Sequence[Play], rivals: Sequence[Rival], limits: Sequence[Capacity]) -> list[Outcome]:
    """In a pool with no limit, each job waits as long as it really did."""
    clock = _Clock()
    fleets: dict[str, _Fleet] = {}
    for capacity in limits:
        fleets |= dict.fromkeys(capacity.pools, _Fleet(capacity, clock))

    for rival in rivals:
        if fleet := fleets.get(rival.pool):
            request = _Request(rival.created, rival.run_s, rival.gives_up_at)
            clock.at(rival.created, partial(fleet.submit, rival.pool, request))

    runs = [_Run(play, clock, fleets) for play in plays]
    for run in runs:
        clock.at(run.play.begun, run.begin)

    clock.run()
    return [run.outcome for run in runs]
