"""A reading as lines for a terminal: redacted, and without control characters."""

from collections.abc import Sequence
from dataclasses import asdict

from ciwatch.management.inspection.as_json import finite
from dashboards.kit import words
from ingest.parsers.redact import redact_text
from ingest.parsers.text import printable, storable
from ingest.parsers.types import COUNT_NAMES, FAILING, Metric, Reading, Session, TestResult

SHOWN = 20  # of each list
MAX_LINE = 1000
_IN_A_SECOND = {"ms": 1e3, "us": 1e6, "ns": 1e9}


def summary(name: str, reading: Reading) -> str:
    findings = _findings(reading) or ["no tests, cause or metrics"]
    lines = [f"{name} ({reading.kind})", *(redact_text(finding) for finding in findings)]
    return "\n  ".join(printable(storable(line, MAX_LINE)) for line in lines)


def _findings(reading: Reading) -> list[str]:
    lines = [f"problem: {text}" for text in reading.problems]
    lines += [f"notice: {text}" for text in reading.notices]

    if cause := reading.cause:
        lines.append(f"cause: {cause.category}, line {words.plain(cause.line)}: {cause.text}")
        if len(cause.evidence) > 1:
            lines.append(f"evidence: lines {', '.join(map(str, cause.evidence))}")

    notable_tests = [
        test for test in reading.tests if test.outcome in FAILING or test.retries or test.failed_in_quarantine
    ]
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
    if test.failed_in_quarantine:
        outcome = "failed in quarantine"
    return f"{outcome}: {test.id}: {test.error.text if test.error else ''}"


def _metric_line(metric: Metric) -> str:
    line = f"metric: {metric.benchmark} {metric.metric} = {_value(metric)}"
    parameters = ", ".join(f"{name}={value}" for name, value in sorted(metric.parameters.items()))
    return f"{line} ({parameters})" if parameters else line


def _value(metric: Metric) -> str:
    """Times are kept in seconds, but one whose name ends in another unit is shown in that."""
    named_unit = metric.metric.rpartition("_")[2]
    if metric.unit == "s" and named_unit in _IN_A_SECOND:
        return words.quantity(finite(metric.value * _IN_A_SECOND[named_unit]), named_unit)
    return words.quantity(finite(metric.value), metric.unit)


def _shortened(lines: Sequence[str]) -> list[str]:
    if len(lines) <= SHOWN:
        return list(lines)
    return [*lines[:SHOWN], f"and {len(lines) - SHOWN:,} more; --json prints them all"]
