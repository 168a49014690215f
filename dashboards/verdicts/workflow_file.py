"""The little that ciwatch reads in a workflow file. Strangers can write these, so nothing here raises."""

from typing import NamedTuple

import yaml

from ingest.parsers.patterns import Pattern

DEFAULT_TIMEOUT_S = 360 * 60  # GitHub's, for a job without `timeout-minutes`
MAX_CRONS = 50  # more than any real schedule has; each one costs time for every run

_MATRIX_VALUES = Pattern(r" \(.*\)$")


class Cron(NamedTuple):
    expression: str
    zone: str = "UTC"


def _document(text: str) -> dict[str, object] | None:
    try:
        document = yaml.load(text, yaml.BaseLoader)  # every scalar stays text, so `on` is not read as true
    except (yaml.YAMLError, RecursionError):
        return None
    return document if isinstance(document, dict) else None


def _mapping(value: object) -> dict[str, object]:
    """Anything that should be a mapping and is not counts as an empty one."""
    return value if isinstance(value, dict) else {}


def crons(text: str) -> tuple[Cron, ...] | None:
    """Empty if the file has no schedule, and None if it cannot be read."""
    document = _document(text)
    if document is None:
        return None

    triggers = _mapping(document.get("on"))
    entries = triggers.get("schedule")
    if not isinstance(entries, list):
        return ()

    found = []
    for entry in entries[:MAX_CRONS]:
        if cron := _cron(_mapping(entry)):
            found.append(cron)
    return tuple(found)


def _cron(entry: dict[str, object]) -> Cron | None:
    expression = entry.get("cron")
    if not isinstance(expression, str):
        return None

    zone = entry.get("timezone")
    if not isinstance(zone, str):
        return Cron(expression.strip())
    return Cron(expression.strip(), zone)


def timeout_s(text: str, job_name: str) -> float | None:
    """The time limit of the job that GitHub shows as `job_name`, if the file says it plainly."""
    document = _mapping(_document(text))
    for key, job in _mapping(document.get("jobs")).items():
        # A job with `uses` calls another file, which holds the limits.
        if not isinstance(job, dict) or "uses" in job:
            continue

        declared_name = job.get("name", key)
        if isinstance(declared_name, str) and _is_shown_as(declared_name, job_name):
            return _limit_s(job.get("timeout-minutes"))
    return None


def _is_shown_as(declared_name: str, job_name: str) -> bool:
    """GitHub fills in a name's expressions, or else adds the matrix values in brackets."""
    stem = declared_name.partition("${{")[0].strip()
    if not stem:
        return False

    has_expression = stem != declared_name
    if has_expression and job_name.startswith(stem):
        return True
    return _MATRIX_VALUES.sub("", job_name) == stem


def _limit_s(minutes: object) -> float | None:
    if minutes is None:
        return DEFAULT_TIMEOUT_S
    if isinstance(minutes, str) and minutes.isdecimal():
        return 60 * float(minutes)
    return None
