"""Jobs a second through real workers, PostgreSQL and Redis; their memory; and how soon a webhook shows on the page."""

import hmac
import json
import os
import time
from argparse import ArgumentParser
from dataclasses import dataclass, field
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
PROBE_EVERY_S = 15
ANY_WORK_LEFT = "SELECT 1 FROM ingest_work WHERE essential AND NOT done LIMIT 1"
JOBS_READ = "SELECT count(*) FROM ingest_job WHERE log_state = 'read'"

# The targets.
LEAST_JOBS_A_SECOND = 50
MOST_MEMORY_MB = 300
LONGEST_WEBHOOK_DELAY_S = 5


@dataclass
class Figures:
    jobs_read: int = 0
    backfill_s: float = 0
    reparse_s: float = 0
    peak_mb: float = 0
    webhook_delays: list[float] = field(default_factory=list)


def _peak_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    kilobytes = status.partition("VmHWM:")[2].split()[0]
    return int(kilobytes) / 1024


def _webhook_delay(ciwatch: Installation, github: SimulatedGitHub, repository: Repository) -> float:
    """For the slower case: a job whose run is not known yet, so that a worker must ask GitHub."""
    now = timezone.now()
    job = Job(f"hooked-{len(repository.runs)}", now, [Step("Work", 9999)], wait_s=9999)
    run = repository.run(repository.workflows[0], "push", now, [job])
    seen = Replies(github.url, repository, now)
    body = json.dumps({"workflow_job": seen.job(run, 1, job), "repository": seen.repository()}).encode()
    signature = "sha256=" + hmac.new(SECRET.encode(), body, "sha256").hexdigest()
    headers = {"X-GitHub-Event": "workflow_job", "X-Hub-Signature-256": signature}

    started = time.monotonic()
    requests.post(f"{ciwatch.url}/webhooks/github", body, headers=headers)
    until(lambda: job.name in ciwatch.get("/queue/now").text, pause=0.2)
    return time.monotonic() - started


def _measure(
    ciwatch: Installation, sql: psycopg.Connection, github: SimulatedGitHub, repository: Repository, processes: int
) -> Figures:
    figures = Figures()
    ciwatch.serve("web")
    worker = ciwatch.start("worker", "--processes", processes)
    ciwatch.start("beat")

    def probe() -> None:
        figures.webhook_delays.append(_webhook_delay(ciwatch, github, repository))
        peaks = [_peak_mb(pid) for pid in children_of(worker.pid)]
        figures.peak_mb = max(figures.peak_mb, *peaks)

    ciwatch.run("repo", "add", repository.full_name)
    started = time.monotonic()
    while sql.execute(ANY_WORK_LEFT).fetchone():
        time.sleep(0.5)
        next_probe_s = PROBE_EVERY_S * (len(figures.webhook_delays) + 1)
        if time.monotonic() - started > next_probe_s:
            probe()
    figures.backfill_s = time.monotonic() - started
    [(figures.jobs_read,)] = sql.execute(JOBS_READ)
    probe()

    started = time.monotonic()
    ciwatch.run("reparse")
    figures.reparse_s = time.monotonic() - started
    return figures


def main() -> bool:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=600)
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args()

    world = World()
    repository = busy_repository(world, options.runs, timezone.now())
    log_sizes = [len(job.log) for job in repository.jobs.values() if isinstance(job.log, bytes) and not job.copy_of]
    with (
        Postgres() as postgres,
        Redis() as redis,
        SimulatedGitHub(world) as github,
        psycopg.connect(postgres.url(), autocommit=True) as sql,
    ):
        variables = {"DATABASE_URL": postgres.url(), "REDIS_URL": redis.url, "GITHUB_API_URL": github.url}
        with Installation(os.environ["CIWATCH_HOME"], GITHUB_WEBHOOK_SECRET=SECRET, **variables) as ciwatch:
            figures = _measure(ciwatch, sql, github, repository, options.processes)

    mean_kb = sum(log_sizes) / len(log_sizes) / 1000
    rate = figures.jobs_read / figures.backfill_s
    reparse_rate = figures.jobs_read / figures.reparse_s
    worst_delay = max(figures.webhook_delays)
    print(
        f"{figures.jobs_read:,} of {len(log_sizes):,} jobs, logs of {mean_kb:.0f} KB,",
        f"pulled and analysed: {rate:.0f} a second",
    )
    print(f"reparse: {reparse_rate:.0f} jobs a second; a worker process's peak memory: {figures.peak_mb:.0f} MB")
    print(
        f"webhook to page: {worst_delay:.1f} s at worst in {len(figures.webhook_delays)} tries,",
        "all but the last during the backfill",
    )
    return (
        figures.jobs_read == len(log_sizes)
        and rate >= LEAST_JOBS_A_SECOND
        and figures.peak_mb < MOST_MEMORY_MB
        and worst_delay <= LONGEST_WEBHOOK_DELAY_S
    )
