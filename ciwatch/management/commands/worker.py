import os
import warnings
from typing import Any

from celery.exceptions import SecurityWarning
from django.core.management.base import CommandParser
from django.db import connections
from django.db.backends.signals import connection_created

from ciwatch import celery, supervisor
from ciwatch.management import base


def _do_not_wait_for_the_disk(connection: Any, **_details: Any) -> None:
    """If PostgreSQL crashes, a worker's last commits vanish whole, and the work behind them is owed again."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SET synchronous_commit = off")


class Command(base.Command):
    """Pull, read, analyse and alert. Run any number, on any number of hosts; they share GitHub's quota."""

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--processes", type=base.positive, default=2, help="default 2")

    def handle(self, processes: int, **_options: Any) -> None:
        supervisor.die_with_supervisor()
        celery.QUEUE_FOLDER.mkdir(exist_ok=True)
        connections.close_all()
        connection_created.connect(_do_not_wait_for_the_disk)
        celery.slow_work_permits[:] = [celery.QUEUE_FOLDER.parent / f"slow-{n}.lock" for n in range(processes - 1)]
        options = ["--without-gossip", "--without-mingle", "--without-heartbeat", f"--concurrency={processes}"]
        with warnings.catch_warnings(action="ignore", category=SecurityWarning):  # about root; no message is pickled
            celery.app.start(["--quiet", "worker", *options, f"--hostname={os.getpid()}@%h"])
