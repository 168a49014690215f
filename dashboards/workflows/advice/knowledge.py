"""Which changes make sense for a job, as far as its name, steps and logs tell."""

from collections import defaultdict
from statistics import fmean, median

from dashboards.paths import names
from dashboards.paths.changes import Division, Traffic
from dashboards.paths.plays import Task
from dashboards.paths.turns import taking_turns
from dashboards.roles.vocabulary import names_chore, names_tests, words_of
from dashboards.workflows.advice import suites
from dashboards.workflows.advice.room import Room
from ingest.models import Job
from ingest.names import names_accelerator

RUNS_READ = 5
# Jobs that wait longer are short of runners. One more of them then cannot be replayed without the pool's capacity.
CROWDED_S = 300
CROWDED_SHARE = 0.2  # of the job's own time

_FETCHING = ("download", "pull", "fetch", "load", "restore")


class JobKnowledge:
    def __init__(self, workflow_name: str, traffic: Traffic, room: Room) -> None:
        self.workflow_name = workflow_name
        self.traffic = traffic
        self.room = room
        self._taking_turns = taking_turns(traffic.plays)
        self._runs: dict[str, list[list[Job]]] = {}
        self._divisions: dict[str, Division] = {}

    def division_of(self, name: str) -> Division | None:
        if not self.may_test(name) or self.is_crowded(name):
            return None
        if name not in self._divisions:
            runs = self._runs_of(name)
            self._divisions[name] = suites.division_of(runs, suites.suite_of(runs))
        return self._divisions[name]

    def may_go_without(self, name: str, other: str) -> bool:
        if not self._only_checks(other) or not self.may_test(name) or self.is_crowded(name):
            return False
        # Jobs are chained to take turns on scarce machines, too.
        if self.pools_of(name) & self.pools_of(other) & self.room.untold and not names.is_named_for_lint(other):
            return False
        hands_over = self._has_step(other, "upload", "save", "export") and self._has_step(name, *_FETCHING)
        return not hands_over and not self._has_step(other, "push", "publish")

    def is_known_to_test(self, name: str) -> bool:
        jobs = self._jobs(name)
        return any(job.tests_run or any(names_tests(step.name) for step in suites.working_steps(job)) for job in jobs)

    def may_test(self, name: str) -> bool:
        jobs = self._jobs(name)
        if not jobs or names.is_named_for_waiting(name):
            return False
        if self.is_known_to_test(name):
            return True
        if names.is_named_for_making(name) or names.is_named_for_lint(name) or names.is_named_for_summing_up(name):
            return False
        if names.is_step_around_tests(name):
            return False
        if any(job.steps and not suites.working_steps(job) for job in jobs):
            return False
        if names_tests(name):
            return True
        on_accelerator = any(map(names_accelerator, (name, *self.pools_of(name))))
        return not names_chore(name) and (on_accelerator or names_tests(self.workflow_name))

    def is_crowded(self, name: str) -> bool:
        """It is short of runners, in a pool that cannot be replayed."""
        if self.pools_of(name) & self.room.unreplayable or self.takes_turns(name):
            return True
        tasks = [task for task in self._tasks(name) if task.pool in self.room.untold]
        longest_s = max(CROWDED_S, CROWDED_SHARE * self.traffic.usual_s(name))
        return bool(tasks) and fmean(task.wait_s for task in tasks) > longest_s

    def takes_turns(self, name: str) -> bool:
        """With the other jobs of its matrix, though no limit of its pool is known."""
        limited = {pool for limit in self.room.limits for pool in limit.pools} | self.room.unreplayable
        return names.matrix_of(name) in self._taking_turns and not self.pools_of(name) & limited

    def mostly_waits(self, name: str) -> bool:
        return median(task.wait_s for task in self._tasks(name)) > self.traffic.usual_s(name)

    def pools_of(self, name: str) -> set[str]:
        return {task.pool for task in self._tasks(name)}

    def _only_checks(self, name: str) -> bool:
        if names.is_named_for_making(name) or names.is_named_for_choosing(name):
            return False
        return names.is_named_for_lint(name) or names_tests(name) or self.is_known_to_test(name)

    def _has_step(self, name: str, *words: str) -> bool:
        steps = {step.name for job in self._jobs(name) for step in job.steps if step.conclusion != "skipped"}
        return any(not set(words).isdisjoint(words_of(step).split()) for step in steps)

    def _tasks(self, name: str) -> list[Task]:
        return self.traffic.tasks_by_name[name]

    def _jobs(self, name: str) -> list[Job]:
        return [job for shards in self._runs_of(name) for job in shards]

    def _runs_of(self, name: str) -> list[list[Job]]:
        """Its shards in its newest runs. Of a matrix of versions, those of the version that takes longest."""
        if name not in self._runs:
            ids: list[list[int]] = []
            for play in reversed(self.traffic.plays):
                legs = defaultdict(list)
                for task in play.tasks:
                    if task.name == name:
                        legs[task.leg].append(task)
                if legs and len(ids) < RUNS_READ:
                    longest = max(legs.values(), key=lambda shards: max(shard.run_s for shard in shards))
                    ids.append([shard.job_id for shard in longest])

            jobs = Job.objects.in_bulk([job_id for shards in ids for job_id in shards])
            self._runs[name] = [[jobs[key] for key in shards] for shards in ids if jobs.keys() >= set(shards)]
        return self._runs[name]
