"""Everything breaks in turn while a team installation works. Its reports must equal an undisturbed one's."""

import json
import os
import resource
import time
from argparse import ArgumentParser
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from difflib import unified_diff
from pathlib import Path

from bench.simulated.load import busy_repository
from ciwatch.demo.server import SimulatedGitHub
from ciwatch.demo.world import Job, Step, World
from tests.support.processes import Installation, children_of
from tests.support.servers import Postgres, Redis, until
from tests.support.stand_ins import Slack

OUTAGE_S = 4


class Trouble:
    def __init__(self, ciwatch: Installation, postgres: Postgres, redis: Redis) -> None:
        self.ciwatch, self.postgres, self.redis = ciwatch, postgres, redis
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
        processes = [pid for worker in self.workers for pid in children_of(worker.pid)]
        for limit, pause in ((0, OUTAGE_S), (resource.RLIM_INFINITY, 0)):
            for pid in processes:
                with suppress(ProcessLookupError):
                    resource.prlimit(pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
            time.sleep(pause)


def _difference(one: object, other: object) -> str:
    return "\n".join(unified_diff(*(json.dumps(each, indent=1).splitlines() for each in (one, other)), lineterm=""))


def run(folder: Path, postgres: Postgres, redis: Redis, runs: int, rounds: int) -> list[str]:
    """What went wrong."""
    world = World()
    repository = busy_repository(world, runs, datetime.now(UTC), log_kb=25)
    nightlies = [repository.workflow(f"Nightly {chr(65 + n)}") for n in range(4 * rounds)]
    with SimulatedGitHub(world) as github, Slack() as slack:
        variables = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis.url, "SLACK_WEBHOOK_URL": slack.url}
        with Installation(folder / "disturbed", GITHUB_API_URL=github.url, **variables) as ciwatch:
            ciwatch.run("repo", "add", repository.full_name)
            ciwatch.serve("web")
            ciwatch.start("beat")
            github.fault_rate, trouble = 0.05, Trouble(ciwatch, postgres, redis)
            slack.script = [(500, "", {}), (429, "", {"Retry-After": "2"}), (503, "", {})]
            until(lambda: any("/blobs/" in request.path for request in github.requests), 600)
            for workflow, fault in zip(nightlies, trouble.kinds * rounds, strict=True):
                now = datetime.now(UTC).replace(microsecond=0) - timedelta(seconds=1)
                repository.run(
                    workflow,
                    "schedule",
                    now,
                    [Job("test", now, [Step("Test", 1, ["ValueError: no"], "failure")], wait_s=0)],
                )
                fault()
                time.sleep(3)
            until(lambda: slack.received, 600)
            trouble.kill_workers()  # during delivery
            ciwatch.wait_until_idle(len(repository.runs))
            with suppress(TimeoutError):
                until(lambda: all(f"{each.name} failed" in "".join(slack.texts) for each in nightlies), 300)
            github.fault_rate, disturbed = 0, ciwatch.reports()
        with Installation(folder / "undisturbed", GITHUB_API_URL=github.url) as calm:
            calm.run("sync", repository.full_name)
            undisturbed = calm.reports()
    print(
        f"{len(repository.jobs):,} jobs, {4 * rounds + 1} outages,",
        f"{len(github.requests):,} requests, {len(slack.messages)} messages",
    )
    lost = [
        f"the alert for {each.name} was lost" for each in nightlies if f"{each.name} failed" not in "".join(slack.texts)
    ]
    return lost + [
        f"{name}, undisturbed against disturbed:\n{_difference(report, disturbed[name])}"
        for name, report in undisturbed.items()
        if disturbed[name] != report
    ]


def main() -> bool:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with Postgres() as postgres, Redis() as redis:
        wrong = run(Path(os.environ["CIWATCH_HOME"]), postgres, redis, options.runs, options.rounds)
    print(*wrong or ["every report is equal, and no alert was lost"], sep="\n")
    return not wrong
