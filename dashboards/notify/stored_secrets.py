"""Masking the secrets that an earlier release missed in what it told people. Pages still show those messages."""

from dataclasses import replace

import msgspec

from dashboards.findings.diagnosis import Diagnosis
from dashboards.findings.models import Finding, Happening, HistoryEntry, Problem
from dashboards.notify.models import Alert, Digest
from ingest.parsers.redact import redact_text
from ingest.results.stored_secrets import every_row, update_if_different
from ingest.work.keys import Everything
from ingest.work.types import Task

_QUOTING_LOGS = (
    Happening.OPENED,
    Happening.REOPENED,
    Happening.CHANGED,
    Happening.SPREAD,
    Happening.JOINED,
    Happening.BISECTED,
)


def redact_messages(_task: Task[Everything]) -> None:
    for finding in every_row(Finding.objects.all()):
        update_if_different(finding, subject=redact_text(finding.subject), diagnosis=_redacted(finding.diagnosis))

    for problem in every_row(Problem.objects.all()):
        update_if_different(
            problem,
            subject=redact_text(problem.subject),
            title=redact_text(problem.title),
            diagnosis=_redacted(problem.diagnosis),
        )

    for entry in every_row(HistoryEntry.objects.filter(what__in=_QUOTING_LOGS)):
        update_if_different(entry, text=redact_text(entry.text))

    for alert in every_row(Alert.objects.all()):
        item = replace(
            alert.item,
            subject=redact_text(alert.item.subject),
            title=redact_text(alert.item.title),
            details=[redact_text(detail) for detail in alert.item.details],
            error=redact_text(alert.item.error),
            reason=redact_text(alert.item.reason),
            breaks=[redact_text(broken) for broken in alert.item.breaks],
        )
        update_if_different(alert, item=item)

    for digest in every_row(Digest.objects.all()):
        # Its link to unsubscribe is filled in as it is sent, so there is no signature here to spoil.
        update_if_different(digest, html=redact_text(digest.html), text=redact_text(digest.text))


def _redacted(diagnosis: Diagnosis) -> Diagnosis:
    """Every text in it, since a finding that is over is never written again."""
    return msgspec.convert(_with_texts_redacted(msgspec.to_builtins(diagnosis)), Diagnosis)


def _with_texts_redacted(value: object) -> object:
    match value:
        case str():
            return redact_text(value)
        case list() | tuple():
            return [_with_texts_redacted(item) for item in value]
        case dict():
            return {name: _with_texts_redacted(item) for name, item in value.items()}
        case _:
            return value
