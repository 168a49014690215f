"""Masking the secrets in what was read, before any of it becomes a row."""

from functools import lru_cache

from ingest.parsers.redact import redact_last_lines, redact_test_id, redact_text
from ingest.parsers.types import Complaint, Environment, Error, Metric, Reading

CACHED_PHRASES = 20_000  # the same versions, facts and names of metrics come back in every job

redact_phrase = lru_cache(CACHED_PHRASES)(redact_text)


def redact_reading(reading: Reading) -> None:
    reading.problems = [redact_text(problem) for problem in reading.problems]
    reading.notices = [redact_text(notice) for notice in reading.notices]
    if reading.cause:
        redact_error(reading.cause)

    for session in reading.sessions:
        for test in session.tests:
            test.id = redact_test_id(test.id)
            if test.error:
                test.error.signature = redact_phrase(test.error.signature)  # a generic one names its test

    for marker in reading.markers:
        marker.text = redact_phrase(marker.text)
    reading.other_errors = [error._replace(text=redact_text(error.text)) for error in reading.other_errors]
    for metric in reading.as_written or reading.metrics:
        _redact_metric(metric)
    _redact_environment(reading.environment)


def redact_error(error: Error) -> None:
    """Whole, which only a job's cause needs. `make_error` has seen to the text of a test's, and no more is stored."""
    error.text = redact_text(error.text)
    error.signature = redact_text(error.signature)
    error.detail = redact_last_lines(error.detail)
    error.complaints = [Complaint(line, redact_text(text)) for line, text in error.complaints]
    error.test_id = redact_test_id(error.test_id)


def _redact_metric(metric: Metric) -> None:
    metric.benchmark = redact_test_id(metric.benchmark)
    metric.metric = redact_phrase(metric.metric)
    metric.host = redact_phrase(metric.host)
    metric.cpu = redact_phrase(metric.cpu)
    metric.parameters = {name: redact_phrase(str(value)) for name, value in metric.parameters.items()}


def _redact_environment(environment: Environment) -> None:
    """A package from a repository, or an image, may be named by an address with a password."""
    environment.image = redact_phrase(environment.image)
    environment.cpu_model = redact_phrase(environment.cpu_model)
    environment.packages = {name: redact_phrase(version) for name, version in environment.packages.items()}
