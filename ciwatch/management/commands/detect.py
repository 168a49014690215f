import json
import sys
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from ciwatch.management import base
from ciwatch.terminal import print_table, say
from dashboards.benchmarks.detection import MIN_CHANGE, Shift, detect
from dashboards.kit import words
from ingest.parsers.benchmarks import series_file
from ingest.parsers.files import MAX_DOCUMENT_BYTES


class Command(base.Command):
    """Find lasting shifts of level, with the dashboard's detector and defaults.

    The file is a CSV with a row for each measurement, or JSON lines such as
    {"id": "train ips", "values": [903, 899, 901]}. A change is given as the index,
    from 0, of the first point at the new level. Rows with dates are put in order.
    """

    needs_database = False
    needs_config = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument("--min-change", type=float, default=100 * MIN_CHANGE, metavar="PERCENT", help="default 2")
        parser.add_argument("--json", dest="as_json", action="store_true", help="one line for each series")

    def handle(self, file: Path, min_change: float, as_json: bool, **_options: Any) -> None:
        series, problems, notices = series_file.read(base.read_up_to(file, MAX_DOCUMENT_BYTES + 1), file.name)

        rows = []
        for name, values in series:
            shifts = detect(values, min_change / 100).shifts
            if as_json:
                print(json.dumps({"id": name, "changes": [shift.index for shift in shifts]}))
            else:
                changes = ", ".join(_describe(shift) for shift in shifts)
                rows.append([str(name), str(len(values)), changes or "none"])
        if rows:
            print_table(["Series", "Points", "Changes"], rows, numeric=["Points"])

        for remark in (*problems, *notices):
            say(f"{file}: {remark}")
        if problems:
            sys.exit(1)


def _describe(shift: Shift) -> str:
    how = "drifting from" if shift.drift else "at"
    return f"{words.signed(shift.percent)} {how} {shift.index}"
