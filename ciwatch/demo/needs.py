"""A run whose jobs need each other. As on GitHub, a job is created only once those that it needs have ended."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from ciwatch.demo.stage import Fleet, Stage
from ciwatch.demo.world import Job, Step


@dataclass
class Declared:
    name: str
    fleet: Fleet
    steps: list[Step]  # with none, it is skipped
    needs: Sequence[str] = ()


class Chain:
    """`on_end` is given the jobs once the last has been created."""

    def __init__(self, stage: Stage, declared: Sequence[Declared], on_end: Callable[[list[Job]], object]) -> None:
        self.stage = stage
        self.held = list(declared)
        self.count = len(declared)
        self.on_end = on_end
        self.jobs: dict[str, Job] = {}

    def go_on(self, now: datetime) -> None:
        ready = [each for each in self.held if self.jobs.keys() >= set(each.needs)]
        self.held = [each for each in self.held if each not in ready]
        for each in ready:
            due = max([now, *(self.jobs[name].completed for name in each.needs)])
            self.stage.at(due, partial(self._create, each))

    def _create(self, declared: Declared, now: datetime) -> None:
        if declared.steps and all(self.jobs[name].conclusion == "success" for name in declared.needs):
            job = declared.fleet.job(declared.name, now, lambda _machine: declared.steps)
        else:
            job = Job(declared.name, now, [], labels=declared.fleet.labels, wait_s=0)

        self.jobs[declared.name] = job
        if len(self.jobs) == self.count:
            self.on_end(list(self.jobs.values()))
        self.go_on(now)
