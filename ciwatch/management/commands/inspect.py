import gzip
import json
import math
import sys
import zlib
from collections.abc import Sequence
from dataclasses import asdict
from io import BytesIO
from pathlib import Path
from typing import IO, Any

from django.core.management.base import CommandError, CommandParser

from ciwatch.management import base
from dashboards.kit import words
from ingest.config import ARTIFACTS, RULES
from ingest.parsers.archives import members
from ingest.parsers.files import read_file
from ingest.parsers.logs.novelty import NO_BASELINE, Baseline
from ingest.parsers.redact import redact_text
from ingest.parsers.text import is_binary, printable, storable
from ingest.parsers.types import COUNT_NAMES, FAILING, Error, JobContext, Metric, Reading, Session, TestResult

SHOWN = 20  # of each list, without --json
MAX_LINE = 1000
HEAD_BYTES = 4096  # enough to tell what kind of file it is

ZIP_MAGIC = b"PK\x03\x04"
GZIP_MAGIC = b"\x1f\x8b"


class Command(base.Command):
    """Show what ciwatch reads in logs, test reports and benchmark files: plain, .gz or .zip.

    ciwatch inspect job.log --conclusion failure --baseline passed.log

    It uses the rules in ciwatch.toml, so it is the way to try a new one. It needs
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
            baseline |= _baseline_of(Path(name))

        troubled = False
        for name in files:
            reading = _read(Path(name), JobContext(conclusion), baseline)
            troubled = troubled or bool(reading.problems)
            if as_json:
                print(json.dumps(_document(name, reading)))
            else:
                _print(name, reading)

        if troubled:
            sys.exit(1)


# Reading


def _seekable(file: IO[bytes]) -> IO[bytes]:
    return file if file.seekable() else BytesIO(file.read())


def _head(stream: IO[bytes] | gzip.GzipFile) -> bytes:
    head = stream.read(HEAD_BYTES)
    stream.seek(0)
    return head


def _baseline_of(path: Path) -> Baseline:
    try:
        with path.open("rb") as file:
            stream: Any = _seekable(file)
            if _head(stream).startswith(GZIP_MAGIC):
                stream = gzip.GzipFile(fileobj=stream)
            if is_binary(_head(stream)):
                raise CommandError(f"The baseline {path} is a binary file; give a passing job's log, plain or .gz.")
            return Baseline.of(stream)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise CommandError(f"The baseline {path} cannot be read ({reason}); check the path and the file.") from None


def _read(path: Path, context: JobContext, baseline: Baseline) -> Reading:
    try:
        with path.open("rb") as file:
            stream = _seekable(file)
            if _head(stream).startswith(ZIP_MAGIC):
                return _read_archive(stream, path.name, context)
            return read_file(stream, path.name, context, RULES.get(), trusted_table=True, baseline=baseline)
    except OSError as error:
        return Reading("unknown", [f"It cannot be opened ({error.strerror}); check the path."])


def _read_archive(stream: IO[bytes], archive_name: str, context: JobContext) -> Reading:
    whole = Reading("zip")
    for name, data in members(stream, archive_name, whole.problems, ARTIFACTS.get().wanted):
        part = read_file(BytesIO(data), name, context, RULES.get())
        if part.kind != "unrelated":
            whole.problems += [f"{name}: {text}" for text in part.problems]
        whole.sessions += part.sessions
        whole.metrics += part.metrics
    return whole


def _tests(reading: Reading) -> list[TestResult]:
    tests = []
    for session in reading.sessions:
        tests += session.tests
    return tests


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


# As JSON


def _document(name: str, reading: Reading) -> dict[str, object]:
    environment = asdict(reading.environment)
    packages = environment.pop("packages")
    return {
        "file": name,
        "kind": reading.kind,
        "problems": reading.problems,
        "sessions": [_session_document(session) for session in reading.sessions],
        "tests": [_test_document(test) for test in _tests(reading)],
        "cause": _cause_document(reading.cause) if reading.cause else None,
        "packages": packages,
        "environment": {key: value or None for key, value in environment.items()},
        "markers": [asdict(marker) | {"text": redact_text(marker.text)} for marker in reading.markers],
        "metrics": [_metric_document(metric) for metric in reading.metrics],
    }


def _session_document(session: Session) -> dict[str, object]:
    return {
        "framework": session.framework,
        "complete": session.complete,
        "counts": dict.fromkeys(COUNT_NAMES, 0) | session.counts,
    }


def _test_document(test: TestResult) -> dict[str, object]:
    return {
        "id": test.id,
        "outcome": test.outcome,
        "retries": test.retries,
        "seconds": _finite(test.seconds),
        "line": test.line,
        "error": redact_text(test.error.text) if test.error else None,
        "interrupted": test.interrupted,
    }


def _cause_document(cause: Error) -> dict[str, object]:
    return {
        "category": cause.category,
        "line": cause.line,
        "text": redact_text(cause.text),
        "signature": redact_text(cause.signature),
        "evidence": cause.evidence,
        "certain": cause.certain,
    }


def _metric_document(metric: Metric) -> dict[str, object]:
    return {
        "benchmark": metric.benchmark,
        "metric": metric.metric,
        "value": _finite(metric.value),
        "unit": metric.unit,
        "better": metric.better,
        "parameters": metric.parameters,
        "hardware": metric.hardware,
        "baseline": metric.baseline,
    }


# As text


def _print(name: str, reading: Reading) -> None:
    findings = _findings(reading) or ["no tests, cause or metrics"]
    lines = [f"{name} ({reading.kind})", *(redact_text(finding) for finding in findings)]
    print("\n  ".join(printable(storable(line, MAX_LINE)) for line in lines))


def _findings(reading: Reading) -> list[str]:
    lines = [f"problem: {text}" for text in reading.problems]

    if cause := reading.cause:
        lines.append(f"cause: {cause.category}, line {words.plain(cause.line)}: {cause.text}")
        if len(cause.evidence) > 1:
            lines.append(f"evidence: lines {', '.join(map(str, cause.evidence))}")

    notable_tests = [test for test in _tests(reading) if test.outcome in FAILING or test.retries]
    lines += [_session_line(session) for session in reading.sessions]
    lines += _shortened([_test_line(test) for test in notable_tests])
    lines += _shortened([_metric_line(metric) for metric in reading.metrics])
    lines += _shortened([f"{marker.kind}: {marker.text}" for marker in reading.markers])

    environment = asdict(reading.environment)
    if packages := environment.pop("packages"):
        lines.append(words.count(len(packages), "package"))
    lines += [f"{key}: {value}" for key, value in environment.items() if value]
    return lines


def _session_line(session: Session) -> str:
    counts = dict.fromkeys(COUNT_NAMES, 0) | session.counts
    listed = ", ".join(f"{number} {name}" for name, number in counts.items() if number) or "no tests"
    unfinished = "" if session.complete else " (it did not finish)"
    return f"{session.framework}: {listed}{unfinished}"


def _test_line(test: TestResult) -> str:
    if test.interrupted:
        return f"interrupted: {test.id}"

    outcome = f"{test.outcome} after a retry" if test.retries else test.outcome
    return f"{outcome}: {test.id}: {test.error.text if test.error else ''}"


def _metric_line(metric: Metric) -> str:
    return f"metric: {metric.benchmark} {metric.metric} = {words.quantity(_finite(metric.value), metric.unit)}"


def _shortened(lines: Sequence[str]) -> list[str]:
    if len(lines) <= SHOWN:
        return list(lines)
    return [*lines[:SHOWN], f"and {len(lines) - SHOWN:,} more; --json prints them all"]
