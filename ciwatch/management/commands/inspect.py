import json
import sys
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from ciwatch.management import base
from ciwatch.management.inspection.as_json import document
from ciwatch.management.inspection.as_text import summary
from ciwatch.management.inspection.reading import read_baseline, read_path
from ingest.parsers.logs.novelty import NO_BASELINE
from ingest.parsers.types import JobContext


class Command(base.Command):
    """Show what ciwatch reads in logs, test reports and benchmark files: plain, .gz or .zip.

    ciwatch inspect job.log --conclusion failure --baseline passed.log

    It uses the rules in ciwatch.toml, and not those of Settings, since it needs
    no database. The exit code is 1 if a file has problems.
    """

    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("files", nargs="+", metavar="FILE")
        parser.add_argument(
            "--conclusion", default="", type=str.lower, help="how the job ended: success, failure, cancelled…"
        )
        parser.add_argument(
            "--baseline",
            dest="passed_logs",
            action="append",
            default=[],
            metavar="PASSED.log",
            help="a log of the same job when it passed, whose lines are then no cause; may be repeated",
        )
        parser.add_argument("--json", dest="as_json", action="store_true", help="one line for each file")

    def handle(self, files: list[str], conclusion: str, passed_logs: list[str], as_json: bool, **_options: Any) -> None:
        baseline = NO_BASELINE
        for name in passed_logs:
            baseline |= read_baseline(Path(name))

        troubled = False
        for name in files:
            reading = read_path(Path(name), JobContext(conclusion), baseline)
            troubled = troubled or bool(reading.problems)
            if as_json:
                print(json.dumps(document(name, reading)))
            else:
                print(summary(name, reading))

        if troubled:
            sys.exit(1)
