"""Masking the secrets that an earlier release missed in what it told people. Pages still show those messages."""

from dataclasses import replace

from dashboards.findings.models import Finding
from dashboards.notify.models import Alert, Digest
from ingest.parsers.redact import redact_text
from ingest.results.stored_secrets import every_row, update_if_different
from ingest.work.keys import Everything
from ingest.work.types import Task


def redact_messages(_task: Task[Everything]) -> None:
    for finding in every_row(Finding.objects.all()):
        update_if_different(
            finding,
            subject=redact_text(finding.subject),
            title=redact_text(finding.title),
            details=[redact_text(detail) for detail in finding.details],
        )

    for alert in every_row(Alert.objects.all()):
        item = replace(
            alert.item,
            subject=redact_text(alert.item.subject),
            title=redact_text(alert.item.title),
            details=[redact_text(detail) for detail in alert.item.details],
        )
        update_if_different(alert, item=item)

    for digest in every_row(Digest.objects.all()):
        # Its link to unsubscribe is filled in as it is sent, so there is no signature here to spoil.
        update_if_different(digest, html=redact_text(digest.html), text=redact_text(digest.text))
