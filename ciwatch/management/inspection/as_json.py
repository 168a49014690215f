"""A reading as the document that `--json` prints. Whatever quotes the file is redacted."""

import math
from dataclasses import asdict

from ingest.parsers.redact import redact_test_id, redact_text
from ingest.parsers.types import COUNT_NAMES, Error, Metric, Reading, Session, TestResult


def document(name: str, reading: Reading) -> dict[str, object]:
    environment = asdict(reading.environment)
    packages = environment.pop("packages")
    return {
        "file": name,
        "kind": reading.kind,
        "problems": [redact_text(problem) for problem in reading.problems],
        "notices": [redact_text(notice) for notice in reading.notices],
        "sessions": [_session_document(session) for session in reading.sessions],
        "tests": [_test_document(test) for test in reading.tests],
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
        "id": redact_test_id(test.id),
        "outcome": test.outcome,
        "retries": test.retries,
        "seconds": finite(test.seconds),
        "line": test.line,
        "error": redact_text(test.error.text) if test.error else None,
        "interrupted": test.interrupted,
        "quarantined": test.failed_in_quarantine,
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
        "value": finite(metric.value),
        "unit": metric.unit,
        "better": metric.better,
        "parameters": metric.parameters,
        "hardware": metric.hardware,
        "baseline": metric.baseline,
    }


def finite(value: float | None) -> float | None:
    """JSON has no NaN or infinity."""
    return value if value is not None and math.isfinite(value) else None
