"""The schedule in a workflow file. Strangers can write these, so nothing here raises."""

from typing import NamedTuple

from ingest.parsers.workflow_file import document, mapping

MAX_CRONS = 50  # more than any real schedule has; each one costs time for every run


class Cron(NamedTuple):
    expression: str
    zone: str = "UTC"


def crons(text: str) -> tuple[Cron, ...] | None:
    """Empty if the file has no schedule, and None if it cannot be read."""
    workflow = document(text)
    if workflow is None:
        return None

    triggers = mapping(workflow.get("on"))
    entries = triggers.get("schedule")
    if not isinstance(entries, list):
        return ()

    found = []
    for entry in entries[:MAX_CRONS]:
        if cron := _cron(mapping(entry)):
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
