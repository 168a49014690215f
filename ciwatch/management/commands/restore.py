from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from ciwatch.management import base
from ciwatch.operations import backup
from ciwatch.terminal import say


class Command(base.Command):
    """Load a backup into an empty database, SQLite or PostgreSQL, whichever it came from."""

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")

    def handle(self, file: Path, **_options: Any) -> None:
        backup.restore(file)
        say(f"Restored {file}.")
