import sys
from typing import Any

from django.core.management.base import CommandParser

from ciwatch.management import base
from ciwatch.operations.doctor import State, examine
from ingest.parsers.redact import redact_text
from ingest.parsers.text import printable


class Command(base.Command):
    """Check the configuration, database, broker, token, permissions, buckets, W&B and channels.

    Each problem comes with its cure. The exit code is 1 if any check fails.
    Work that has failed is listed as on the Status page, and tried again.
    """

    needs_database = False
    needs_config = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--send-test", action="store_true", help="send a message to each channel")

    def handle(self, send_test: bool, **_options: Any) -> None:
        failed = False
        for result in examine(send_test):
            # Apart, or the word after "token:" would look like one.
            line = f"{result.state:4}  {redact_text(result.subject)}: {redact_text(result.text)}"
            print(printable(line), flush=True)
            if result.state == State.FAIL:
                failed = True
        if failed:
            sys.exit(1)
