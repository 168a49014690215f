"""Short ways to put history on the simulated GitHub, pull it, and ask about it."""

import json
from contextlib import redirect_stdout
from datetime import UTC, datetime, timedelta
from io import StringIO
from unittest import mock

from django.core.management import call_command

from ciwatch.demo.output import Case, pytest_step
from ciwatch.demo.world import Job, Step
from ingest import stored_settings
from ingest.github.listing import enqueue_due_listings
from ingest.work.worker import Worker

NOW = datetime(2026, 6, 17, 12, tzinfo=UTC)  # a Wednesday
NAME = "acme/trainer"


def command(*arguments):
    with redirect_stdout(StringIO()) as output:
        call_command(*map(str, arguments))
    return output.getvalue()


def _already_migrated():
    """A command would load every migration, to find none to apply. It still reads the stored settings."""
    return mock.patch("ciwatch.database.migrate", stored_settings.refresh)


def report(name, *options):
    with _already_migrated():
        return json.loads(command("report", name, "--json", *options))


def ago(days=0, **more):
    return NOW - timedelta(days=days, **more)


def midnight(days_ago):
    return ago(days_ago, hours=12) + timedelta(minutes=5)


def suite(failing=None, size=4, **options):
    """A pytest step, in which the tests named in `failing` fail with its errors."""
    names = [f"test_{chr(97 + n)}" for n in range(size)]
    return pytest_step(
        [Case(f"tests/test_x.py::{name}", 2, (failing or {}).get(name, "")) for name in names], **options
    )


class Project:
    def __init__(self, github, clock, name=NAME, private=False):
        self.github, self.clock, self.remote = github, clock, github.world.repository(name, private)
        self.ci, self.nightly = self.remote.workflow("CI"), self.remote.workflow("Nightly", "0 0 * * *")
        self.remote.commit(ago(400), "Begin")

    def job(self, at, *steps, name="test", **options):
        return Job(name, at, list(steps) or [Step("Work", 60)], **options)

    def push(self, at, *steps, **options):
        self.remote.commit(at, f"Change of {at:%d %H:%M}")
        return self.remote.run(self.ci, "push", at, [self.job(at, *steps, **options)])

    def pull(self, at, *steps, fork=False, branch="", **options):
        pull = self.remote.pull(at, f"Proposal of {at:%d %H:%M}", fork, branch)
        return self.remote.run(self.ci, "pull_request", at, [self.job(at, *steps, **options)], pull)

    def night(self, days_ago, *steps, **options):
        return self.remote.run(
            self.nightly, "schedule", midnight(days_ago), [self.job(midnight(days_ago), *steps, **options)]
        )

    def rerun(self, run, *steps, after=timedelta(minutes=10), **options):
        self.remote.rerun(run, [self.job(run.completed() + after, *steps, **options)])

    def sync(self, *options, at=None):
        if at:
            self.clock.move_to(at)
        with _already_migrated():
            command("sync", self.remote.full_name, *options)

    def asked(self, ending=""):
        return [request for request in self.github.requests if request.path.endswith(ending)]

    def wide(self, at, jobs, failing=(), event="push", seconds=60, **options):
        """A run of many jobs, of which those numbered in `failing` fail. Each runs one test more than the last."""
        self.remote.commit(at, f"Change of {at:%d %H:%M:%S}")
        made = []
        for n in range(jobs):
            steps = [Step("Build", seconds), suite({"test_a": "KeyError"} if n in failing else None, size=1 + n % 20)]
            made.append(self.job(at, *steps, name=f"e2e / test (cuda:{n})", runner=f"gpu-{n}", **options))
        return self.remote.run(self.ci, event, at, made)

    def poll(self, after=timedelta(minutes=1)):
        """Lets time pass, and has a worker do what falls due. Returns the requests that it made."""
        before = len(self.github.requests)
        self.clock.shift(after)
        enqueue_due_listings()
        Worker(rests=False).drain()
        return [request for request in self.github.requests[before:] if "/blobs/" not in request.path]


def counted(requests):
    """Those that GitHub takes from the quota."""
    return [request for request in requests if request.status != 304 and "/blobs/" not in request.path]
