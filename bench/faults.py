"""Everything breaks in turn while a team installation works. Its reports must equal an undisturbed one's."""

import json
import os
import resource
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from difflib import unified_diff
from itertools import groupby
from pathlib import Path

import psycopg

from bench.simulated.load import busy_repository
from ciwatch.demo.server import SimulatedGitHub
from ciwatch.demo.world import Job, Repository, Step, Workflow, World
from tests.support.processes import Installation, children_of
from tests.support.servers import Postgres, Redis, until
from tests.support.stand_ins import Slack

OUTAGE_S = 4
BETWEEN_OUTAGES_S = 3
KINDS_OF_OUTAGE = 4
GITHUB_FAULT_RATE = 0.05
SLACK_FAULTS = [(500, "", {}), (429, "", {"Retry-After": "2"}), (503, "", {})]
OUTPUT_LINES_SHOWN = 40
OWED_WORK = """
    SELECT kind, key, due_at, leased_until, claimed, tries, waits, set_aside, error
    FROM ingest_work WHERE NOT done ORDER BY priority LIMIT 20
"""


class Trouble:
    def __init__(self, ciwatch: Installation, postgres: Postgres, redis: Redis) -> None:
        self.ciwatch = ciwatch
        self.postgres = postgres
        self.redis = redis
        self.workers = [ciwatch.start("worker") for _ in range(2)]
        self.kinds: list[Callable[[], None]] = [self.fill_disk, self.kill_workers, self.lose_redis, self.crash_postgres]

    def kill_workers(self) -> None:
        for worker in self.workers:
            self.ciwatch.kill(worker)
        self.workers = [self.ciwatch.start("worker") for _ in self.workers]

    def lose_redis(self) -> None:
        self.redis.flush()
        self.redis.stop()
        time.sleep(OUTAGE_S)
        self.redis.start()

    def crash_postgres(self) -> None:
        self.postgres.stop()
        time.sleep(OUTAGE_S)
        self.postgres.start()

    def fill_disk(self) -> None:
        """With a file size limit of 0 the kernel refuses the workers' writes, as it does on a full disk."""
        processes: list[int] = []
        for worker in self.workers:
            processes += children_of(worker.pid)
        _limit_file_size(processes, 0)
        time.sleep(OUTAGE_S)
        _limit_file_size(processes, resource.RLIM_INFINITY)

    @contextmanager
    def explaining_a_stall(self) -> Iterator[None]:
        """A stall is rare, so the one run that shows it has to show why."""
        try:
            yield
        except TimeoutError as error:
            error.add_note(f"Exit codes of the workers: {[worker.poll() for worker in self.workers]}")
            with psycopg.connect(self.ciwatch.env["DATABASE_URL"]) as database:
                for row in database.execute(OWED_WORK):
                    error.add_note("Owed: " + " | ".join(map(str, row)))
            lines = [line for line, _repeats in groupby(self.ciwatch.output.read_text().splitlines())]
            error.add_note("\n".join(lines[-OUTPUT_LINES_SHOWN:]))
            raise


def _limit_file_size(processes: list[int], limit: int) -> None:
    for pid in processes:
        with suppress(ProcessLookupError):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))


def _fail_now(repository: Repository, nightly: Workflow) -> None:
    began = datetime.now(UTC).replace(microsecond=0) - timedelta(seconds=1)
    error = f"ValueError: no data for {nightly.name}"  # with one error, they would share one alert
    job = Job("test", began, [Step("Test", 1, [error], "failure")], wait_s=0)
    repository.run(nightly, "schedule", began, [job])


def _not_alerted(nightlies: list[Workflow], slack: Slack) -> list[str]:
    told = "".join(slack.texts)
    return [nightly.name for nightly in nightlies if f"{nightly.name} failed" not in told]


def _difference(one: object, other: object) -> str:
    one_lines = json.dumps(one, indent=1).splitlines()
    other_lines = json.dumps(other, indent=1).splitlines()
    return "\n".join(unified_diff(one_lines, other_lines, lineterm=""))


def run(folder: Path, postgres: Postgres, redis: Redis, runs: int, rounds: int) -> list[str]:
    """What went wrong."""
    world = World()
    repository = busy_repository(world, runs, datetime.now(UTC), log_kb=25)
    # One of these fails just before each outage.
    nightlies = [repository.workflow(f"Nightly {chr(ord('A') + n)}") for n in range(KINDS_OF_OUTAGE * rounds)]

    with SimulatedGitHub(world) as github, Slack() as slack:
        variables = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis.url, "SLACK_WEBHOOK_URL": slack.url}
        with Installation(folder / "disturbed", GITHUB_API_URL=github.url, **variables) as ciwatch:
            ciwatch.run("repo", "add", repository.full_name)
            ciwatch.serve("web")
            ciwatch.start("beat")
            github.fault_rate = GITHUB_FAULT_RATE
            trouble = Trouble(ciwatch, postgres, redis)
            slack.script = list(SLACK_FAULTS)

            with trouble.explaining_a_stall():
                until(lambda: any("/blobs/" in request.path for request in github.requests), 600)
                for nightly, outage in zip(nightlies, trouble.kinds * rounds, strict=True):
                    _fail_now(repository, nightly)
                    outage()
                    time.sleep(BETWEEN_OUTAGES_S)
                until(lambda: slack.received, 600)
                trouble.kill_workers()  # during delivery

                ciwatch.wait_until_idle(len(repository.runs))
                with suppress(TimeoutError):
                    until(lambda: not _not_alerted(nightlies, slack), 300)
                github.fault_rate = 0
                disturbed = ciwatch.reports_between_polls()

        with Installation(folder / "undisturbed", GITHUB_API_URL=github.url) as calm:
            calm.run("sync", repository.full_name)
            undisturbed = calm.reports()

    print(
        f"{len(repository.jobs):,} jobs, {len(nightlies) + 1} outages,",
        f"{len(github.requests):,} requests, {len(slack.messages)} messages",
    )
    wrong = [f"the alert for {name} was lost" for name in _not_alerted(nightlies, slack)]
    for name, report in undisturbed.items():
        if disturbed[name] != report:
            wrong.append(f"{name}, undisturbed against disturbed:\n{_difference(report, disturbed[name])}")
    return wrong


def main() -> bool:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with Postgres() as postgres, Redis() as redis:
        wrong = run(Path(os.environ["CIWATCH_HOME"]), postgres, redis, options.runs, options.rounds)
    print("\n".join(wrong) or "every report is equal, and no alert was lost")
    return not wrong
