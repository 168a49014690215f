"""What a large repository costs of GitHub's quota: its backfill, and then a day. GitHub and the clock are simulated.

ciwatch signs in as an App, whose new token makes every ETag worthless once an hour. One reply in a hundred is broken.
"""

import os
from argparse import ArgumentParser
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

import time_machine
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from django.core.management import call_command
from django.utils import timezone

from bench.simulated.large import RUSH_HOUR, LargeRepository
from ciwatch.demo.answers import Answer
from ciwatch.demo.server import Request, SimulatedGitHub
from ciwatch.demo.world import Repository, World
from ingest.github.listing import enqueue_due_listings
from ingest.models import Failure, Job, LogState
from ingest.parsers.patterns import Pattern
from ingest.work.queue import pending
from ingest.work.worker import TICK_EVERY_S, Worker

START = datetime(2026, 6, 17, tzinfo=UTC)
HOUR = timedelta(hours=1)
QUOTA = 5000
FAULT_RATE = 0.01
REQUEST_TIME = timedelta(seconds=0.2)  # by which each request of the day moves the clock; a single process makes them
ORGANISATION_RUNNERS = 150

# The targets.
MOST_REQUESTS_A_JOB = 0.25
MOST_REQUESTS_AN_HOUR = 1500
LONGEST_DELAY = timedelta(minutes=2)
LEAST_LIVE_RUNS = 40  # or the day was too easy

_NUMBER = Pattern(r"\d+")


@dataclass
class Meter:
    """Notes each request that GitHub takes from the quota."""

    clock: time_machine.Traveller
    request_time: timedelta = timedelta()
    times: list[datetime] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)

    def __call__(self, request: Request, answer: Answer) -> None:
        self.clock.shift(self.request_time)
        if answer.status != 304 and not request.path.startswith(("/blobs/", "/app/")):
            self.times.append(timezone.now())
            self.paths.append(_NUMBER.sub("N", request.path.removeprefix("/repos/simulated/large")) or "/")

    def busiest_hour(self) -> list[str]:
        """The paths that were asked for in any sixty minutes."""
        hours = [range(first, bisect_left(self.times, time + HOUR)) for first, time in enumerate(self.times)]
        return [self.paths[index] for index in max(hours, key=len)]


def _show(paths: list[str]) -> None:
    for path, count in Counter(paths).most_common():
        print(f"  {count:6,}  {path}")


def _sign_in_as_an_app() -> None:
    key_file = Path(os.environ["CIWATCH_HOME"], "app.pem")
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    unencrypted = serialization.NoEncryption()
    key_file.write_bytes(key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, unencrypted))
    os.environ.update(GITHUB_APP_ID="1", GITHUB_APP_INSTALLATION_ID="1", GITHUB_APP_PRIVATE_KEY_FILE=str(key_file))


def _backfill(github: SimulatedGitHub, clock: time_machine.Traveller, remote: Repository, days: int) -> bool:
    """With no limit to the quota, so that only the cost is measured."""
    start = timezone.now()
    meter = github.meddle = Meter(clock)
    call_command("repo", "add", remote.full_name, "--since", f"{days + 1}d")
    worker = Worker()
    while pending().exists():
        if not worker.drain():
            clock.shift(0.25)
        github.requests.clear()

    jobs = Job.objects.count()
    artifacts = sum(artifact.created <= start for artifact in remote.artifacts.values())
    ended = [job for job in remote.jobs.values() if job.completed <= start and not job.copy_of]
    with_logs = {job.id for job in ended if job.runner and job.steps}
    unread = with_logs - set(Job.objects.filter(log_state=LogState.READ).values_list("id", flat=True))
    cost = len(meter.times) / jobs
    print(f"Backfill of {days} days: {jobs:,} jobs, {artifacts:,} artifacts, {len(unread)} logs unread")
    print(f"{len(meter.times):,} requests, {cost:.3f} a job (target {MOST_REQUESTS_A_JOB})")
    _show(meter.paths)
    return cost <= MOST_REQUESTS_A_JOB and not unread


def _live(github: SimulatedGitHub, clock: time_machine.Traveller, remote: Repository, hours: int) -> bool:
    meter = github.meddle = Meter(clock, REQUEST_TIME)
    github.limit = QUOTA
    github.resets_at = 0
    began = timezone.now() + 2 * LONGEST_DELAY  # by then the polls have caught up with the time of the backfill
    end = began + hours * HOUR
    failures = {job.id: job for job in remote.jobs.values() if job.conclusion == "failure" and not job.copy_of}
    awaited = {job_id: job.completed for job_id, job in failures.items() if began < job.completed < end}
    recent_runs = [run for run in remote.runs.values() if run.completed() > began]

    delays = []
    most_live = 0
    worker = Worker()
    while (now := timezone.now()) < end + 2 * LONGEST_DELAY:
        _change_runners(remote, now)
        enqueue_due_listings()
        while worker.drain(seconds=1):
            delays += _newly_explained(awaited)
        most_live = max(most_live, sum(run.created <= now < run.completed(run.attempt_at(now)) for run in recent_runs))
        github.requests.clear()
        clock.shift(TICK_EVERY_S)

    busiest = meter.busiest_hour()
    jobs = sum(began < job.created < end for job in remote.jobs.values())
    print(f"{hours} hours live: {jobs:,} jobs, up to {most_live} runs going at once")
    print(f"{len(meter.times):,} requests, {len(busiest):,} in the busiest hour (target {MOST_REQUESTS_AN_HOUR:,})")
    _show(busiest)
    middle_s = median(delays or [0])
    worst_s = max(delays, default=0)
    print(
        f"Causes of {len(delays)} failed jobs known after {middle_s:.0f} s at the median",
        f"and {worst_s:.0f} s at worst (target {LONGEST_DELAY.seconds}); {len(awaited)} never",
    )
    is_quick = bool(delays) and worst_s <= LONGEST_DELAY.seconds and not awaited
    return len(busiest) <= MOST_REQUESTS_AN_HOUR and is_quick and most_live >= LEAST_LIVE_RUNS


def _change_runners(remote: Repository, now: datetime) -> None:
    """Every page of them is different each minute."""
    remote.world.owners["simulated"].runners = [
        {"name": f"gpu-{number}", "status": "online", "busy": (number + now.minute) % 7 > 0, "labels": ["gpu"]}
        for number in range(ORGANISATION_RUNNERS)
    ]


def _newly_explained(awaited: dict[int, datetime]) -> list[float]:
    """Takes them out of `awaited`, and returns how many seconds after its end each got its right cause."""
    now = timezone.now()
    ended = [job_id for job_id, ended_at in awaited.items() if ended_at <= now]
    explained = Failure.objects.filter(pk__in=ended, text__contains="rendezvous").values_list("pk", flat=True)
    return [(now - awaited.pop(job_id)).total_seconds() for job_id in explained]


def main() -> bool:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=30, help="of the backfill")
    parser.add_argument("--hours", type=int, default=24, help="of live watching after it")
    parser.add_argument("--from-hour", type=int, default=0, help=f"of the day; the rush is at {RUSH_HOUR}")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    world = World()
    large = LargeRepository(world, options.seed)
    for day in range(-options.days, (options.from_hour + options.hours) // 24 + 1):
        large.add_day(START + timedelta(days=day))

    _sign_in_as_an_app()
    with (
        time_machine.travel(START + options.from_hour * HOUR) as clock,
        SimulatedGitHub(world, fault_rate=FAULT_RATE) as github,
    ):
        os.environ["GITHUB_API_URL"] = github.url
        backfill_is_cheap = _backfill(github, clock, large.remote, options.days)
        return (not options.hours or _live(github, clock, large.remote, options.hours)) and backfill_is_cheap
