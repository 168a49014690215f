"""Jobs a second through real workers, PostgreSQL and Redis; their memory; and how soon a webhook shows on the page."""

import hmac
import json
import os
import time
from argparse import ArgumentParser
from pathlib import Path

import psycopg
import requests
from django.utils import timezone

from bench.simulated.load import busy_repository
from ciwatch.demo.replies import Replies
from ciwatch.demo.server import SimulatedGitHub
from ciwatch.demo.world import Job, Repository, Step, World
from tests.support.processes import Installation, children_of
from tests.support.servers import Postgres, Redis, until

SECRET = "simulated"


def _peak_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def _webhook_delay(ciwatch: Installation, github: SimulatedGitHub, repository: Repository) -> float:
    """For the slower case: a job whose run is not known yet, so that a worker must ask GitHub."""
    now = timezone.now()
    job = Job(f"hooked-{len(repository.runs)}", now, [Step("Work", 9999)], wait_s=9999)
    run, seen = repository.run(repository.workflows[0], "push", now, [job]), Replies(github.url, repository, now)
    body = json.dumps({"workflow_job": seen.job(run, 1, job), "repository": seen.repository()}).encode()
    signature = "sha256=" + hmac.new(SECRET.encode(), body, "sha256").hexdigest()
    started = time.monotonic()
    requests.post(
        f"{ciwatch.url}/webhooks/github",
        body,
        headers={"X-GitHub-Event": "workflow_job", "X-Hub-Signature-256": signature},
    )
    until(lambda: job.name in ciwatch.get("/queue/now").text, pause=0.2)
    return time.monotonic() - started


def main() -> bool:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=600)
    parser.add_argument("--processes", type=int, default=2)
    options, world = parser.parse_args(), World()
    repository = busy_repository(world, options.runs, timezone.now())
    logs = [len(job.log) for job in repository.jobs.values() if isinstance(job.log, bytes) and not job.copy_of]
    with (
        Postgres() as postgres,
        Redis() as redis,
        SimulatedGitHub(world) as github,
        psycopg.connect(postgres.url(), autocommit=True) as sql,
    ):
        variables = {"DATABASE_URL": postgres.url(), "REDIS_URL": redis.url, "GITHUB_API_URL": github.url}
        with Installation(os.environ["CIWATCH_HOME"], GITHUB_WEBHOOK_SECRET=SECRET, **variables) as ciwatch:
            ciwatch.serve("web")
            worker, _ = ciwatch.start("worker", "--processes", options.processes), ciwatch.start("beat")
            ciwatch.run("repo", "add", repository.full_name)
            started, delays, peak = time.monotonic(), list[float](), 0.0
            while sql.execute("SELECT 1 FROM ingest_work WHERE essential AND NOT done LIMIT 1").fetchone():
                time.sleep(0.5)
                if time.monotonic() - started > 15 * (len(delays) + 1):
                    delays.append(_webhook_delay(ciwatch, github, repository))
                    peak = max(peak, *map(_peak_mb, children_of(worker.pid)))
            seconds = time.monotonic() - started
            read = sql.execute("SELECT count(*) FROM ingest_job WHERE log_state = 'read'").fetchall()[0][0]
            delays.append(_webhook_delay(ciwatch, github, repository))
            peak, started = max(peak, *map(_peak_mb, children_of(worker.pid))), time.monotonic()
            ciwatch.run("reparse")
            again = time.monotonic() - started
    print(
        f"{read:,} of {len(logs):,} jobs, logs of {sum(logs) / len(logs) / 1000:.0f} KB,",
        f"pulled and analysed: {read / seconds:.0f} a second",
    )
    print(f"reparse: {read / again:.0f} jobs a second; a worker process's peak memory: {peak:.0f} MB")
    print(f"webhook to page: {max(delays):.1f} s at worst in {len(delays)} tries, all but the last during the backfill")
    return read == len(logs) and read / seconds >= 50 and peak < 300 and max(delays) <= 5
