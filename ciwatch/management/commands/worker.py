import os
import warnings
from argparse import ArgumentTypeError
from typing import Any

from celery.exceptions import SecurityWarning
from django.core.management.base import CommandParser

from ciwatch import supervisor
from ciwatch.management import base
from ingest.work.types import Stage

ALL_QUEUES = ",".join(Stage)


def _queues(text: str) -> str:
    names = [name.strip().lower() for name in text.split(",")]
    if not set(names) <= set(Stage):
        raise ArgumentTypeError(f"give one or more of {ALL_QUEUES}, with commas")
    return ",".join(names)


class Command(base.Command):
    """Pull, read, analyse and alert. Run any number, on any number of hosts; they share GitHub's quota.

    ciwatch worker --queues read --processes 8

    Between them, the workers must serve all four queues.
    """

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--processes", type=base.positive, default=2, help="default 2")
        parser.add_argument("--queues", type=_queues, default=ALL_QUEUES, help=f"default {ALL_QUEUES}")

    def handle(self, processes: int, queues: str, **_options: Any) -> None:
        from ciwatch.celery import app  # which makes the broker's folder

        supervisor.die_with_supervisor()
        options = [f"--concurrency={processes}", f"--queues={queues}", f"--hostname={os.getpid()}@%h"]
        on_its_own = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        with warnings.catch_warnings(action="ignore", category=SecurityWarning):  # about root; no message is pickled
            app.start(["--quiet", "worker", *options, *on_its_own])
