import sys
from typing import Any

from django.core.management.base import CommandParser

from ciwatch.management import base
from ciwatch.operations.doctor import examine
from ingest.parsers.redact import redact_text
from ingest.parsers.text import printable


class Command(base.Command):
    """Check the configuration, database, broker, token, permissions, buckets and channels.

    Each problem comes with its cure. The exit code is 1 if any check fails.
    """

    needs_database = needs_config = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--send-test", action="store_true", help="send a message to each channel")

    def handle(self, send_test: bool, **_options: Any) -> None:
        failed = False
        for result in examine(send_test):
            print(printable(redact_text(f"{result.state:4}  {result.subject}: {result.text}")), flush=True)
            failed |= result.state == "FAIL"
        if failed:
            sys.exit(1)
