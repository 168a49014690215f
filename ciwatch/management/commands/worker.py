import os
import socket
import sys
import warnings
from argparse import ArgumentTypeError
from typing import Any

from celery.exceptions import SecurityWarning
from django.core.management.base import CommandParser

from ciwatch import database, supervisor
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

    needs_database = False  # Celery's start-up migrates it, and waits for it

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--processes", type=base.positive, default=2, help="default 2")
        parser.add_argument("--queues", type=_queues, default=ALL_QUEUES, help=f"default {ALL_QUEUES}")

    def handle(self, processes: int, queues: str, **_options: Any) -> None:
        database.check_home()
        from ciwatch.celery import app  # which makes the broker's folder

        supervisor.die_with_supervisor()
        with warnings.catch_warnings(action="ignore", category=SecurityWarning):  # about root; no message is pickled
            worker = app.Worker(
                concurrency=processes,
                queues=queues,
                hostname=f"{os.getpid()}@{socket.gethostname()}",
                quiet=True,
                without_gossip=True,
                without_mingle=True,
                without_heartbeat=True,
            )
            worker.start()
        sys.exit(worker.exitcode)  # Celery catches an exit within it, and keeps its code or message here
