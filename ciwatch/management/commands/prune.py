from typing import Any

from django.core.management.base import CommandParser

from ciwatch.config import MAX_DAYS, RETENTION, Retention
from ciwatch.management import base
from ciwatch.operations.retention import prune
from ciwatch.terminal import say


class Command(base.Command):
    """Delete old logs, runs and alerts. Benchmarks and daily figures stay.

    ciwatch prune --logs 90 --runs 400

    Without options it follows the settings' retention, as workers do once a day.
    """

    def add_arguments(self, parser: CommandParser) -> None:
        for name in Retention.model_fields:
            parser.add_argument(f"--{name}", type=base.positive, metavar="DAYS", help=f"keep {name} for this long")

    def handle(self, **options: Any) -> None:
        given = {}
        for name in Retention.model_fields:
            if options[name]:
                given[name] = min(options[name], MAX_DAYS)
        retention = Retention(**given) if given else RETENTION.get()
        if retention == Retention():
            say("Everything is kept; to delete, give --logs, --runs or --alerts, or set a retention in Settings.")
            return

        deleted = prune(retention)
        counts = [f"{deleted[name]:,} {name}" for name in Retention.model_fields]
        say(f"Deleted {', '.join(counts)}.")
