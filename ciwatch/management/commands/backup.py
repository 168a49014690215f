from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from ciwatch.management import base
from ciwatch.operations import backup
from ciwatch.terminal import say
from ingest.parsers.text import size_in_words


class Command(base.Command):
    """Copy the database, the raw logs and ciwatch.toml to one file. It is safe while ciwatch runs."""

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="default ciwatch-DATE-TIME.zip")
        parser.add_argument("--without-logs", action="store_true", help="for raw logs that are safe in a bucket")

    def handle(self, file: Path | None, without_logs: bool, **_options: Any) -> None:
        file = file or Path(f"ciwatch-{timezone.now():%Y%m%d-%H%M%S}.zip")
        backup.write(file, with_raw=not without_logs)
        say(f"Wrote {file} ({size_in_words(file.stat().st_size)}).")
