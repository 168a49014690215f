import json
import math
import sys
from collections.abc import Iterator
from dataclasses import asdict
from io import BytesIO
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from ciwatch.management import base
from dashboards.kit import words
from ingest.config import ARTIFACTS, RULES
from ingest.parsers.archives import members
from ingest.parsers.files import read_file
from ingest.parsers.redact import redact_text
from ingest.parsers.text import printable, storable
from ingest.parsers.types import COUNT_NAMES, FAILING, JobContext, Reading

SHOWN = 20


def _read(path: Path, context: JobContext) -> Reading:
    try:
        with path.open("rb") as file:
            stream = file if file.seekable() else BytesIO(file.read())
            zipped = stream.read(4) == b"PK\x03\x04"
            stream.seek(0)
            if not zipped:
                return read_file(stream, path.name, context, RULES.get(), trusted_table=True)
            whole = Reading("zip")
            for name, data in members(stream, path.name, whole.problems, ARTIFACTS.get().wanted):
                part = read_file(BytesIO(data), name, context, RULES.get())
                whole.problems += [f"{name}: {text}" for text in part.problems if part.kind != "unrelated"]
                whole.sessions, whole.metrics = whole.sessions + part.sessions, whole.metrics + part.metrics
            return whole
    except OSError as error:
        return Reading("unknown", [f"It cannot be opened ({error.strerror}); check the path."])


def _document(name: str, reading: Reading) -> dict[str, Any]:
    environment, cause = asdict(reading.environment), reading.cause
    return {
        "file": name,
        "kind": reading.kind,
        "problems": reading.problems,
        "sessions": [
            {
                "framework": each.framework,
                "complete": each.complete,
                "counts": dict.fromkeys(COUNT_NAMES, 0) | each.counts,
            }
            for each in reading.sessions
        ],
        "tests": [
            {"id": test.id, "outcome": test.outcome, "retries": test.retries, "seconds": _finite(test.seconds)}
            | {"line": test.line, "error": test.error and redact_text(test.error.text)}
            for session in reading.sessions
            for test in session.tests
        ],
        "cause": cause
        and {"category": cause.category, "line": cause.line, "text": redact_text(cause.text)}
        | {"signature": redact_text(cause.signature)},
        "packages": environment.pop("packages"),
        "environment": {key: value or None for key, value in environment.items()},
        "markers": [asdict(marker) for marker in reading.markers],
        "metrics": [
            {"benchmark": each.benchmark, "metric": each.metric, "value": _finite(each.value), "unit": each.unit}
            | {
                "better": each.better,
                "parameters": each.parameters,
                "hardware": each.hardware,
                "baseline": each.baseline,
            }
            for each in reading.metrics
        ],
    }


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _lines(found: dict[str, Any]) -> Iterator[str]:
    yield from (f"problem: {text}" for text in found["problems"])
    if cause := found["cause"]:
        yield f"cause: {cause['category']}, line {words.plain(cause['line'])}: {cause['text']}"
    for session in found["sessions"]:
        counts = ", ".join(f"{number} {name}" for name, number in session["counts"].items() if number) or "no tests"
        yield f"{session['framework']}: {counts}{'' if session['complete'] else ' (it did not finish)'}"
    notable = [test for test in found["tests"] if test["outcome"] in FAILING or test["retries"]]
    tests = [f"{t['outcome']}{' after a retry' * bool(t['retries'])}: {t['id']}: {t['error'] or ''}" for t in notable]
    metrics = [
        f"metric: {m['benchmark']} {m['metric']} = {words.quantity(m['value'], m['unit'])}" for m in found["metrics"]
    ]
    for lines in (tests, metrics, [f"{marker['kind']}: {marker['text']}" for marker in found["markers"]]):
        yield from lines[:SHOWN]
        yield from [f"and {len(lines) - SHOWN:,} more; --json prints them all"] * (len(lines) > SHOWN)
    yield from [words.count(len(found["packages"]), "package")] * bool(found["packages"])
    yield from (f"{key}: {value}" for key, value in found["environment"].items() if value)


class Command(base.Command):
    """Show what ciwatch reads in logs, test reports and benchmark files: plain, .gz or .zip.

    ciwatch inspect job.log --conclusion failure

    It uses the rules in ciwatch.toml, so it is the way to try a new one. It needs
    no database. The exit code is 1 if a file has problems.
    """

    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("files", nargs="+", metavar="FILE")
        parser.add_argument(
            "--conclusion", default="", type=str.lower, help="how the job ended: success, failure, cancelled…"
        )
        parser.add_argument("--json", dest="as_json", action="store_true", help="one line for each file")

    def handle(self, files: list[str], conclusion: str, as_json: bool, **_options: Any) -> None:
        troubled = False
        for name in files:
            found = _document(name, _read(Path(name), JobContext(conclusion)))
            troubled |= bool(found["problems"])
            if as_json:
                print(json.dumps(found))
            else:
                lines = [f"{name} ({found['kind']})", *(list(_lines(found)) or ["no tests, cause or metrics"])]
                print(*(printable(storable(line, 1000)) for line in lines), sep="\n  ")
        if troubled:
            sys.exit(1)
