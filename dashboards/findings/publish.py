"""An analysis says what is wrong now; whatever it no longer says is over."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from dashboards.findings.models import Finding, FindingKind, Mute
from dashboards.kit.scope import Scope
from ingest.work import Priority, later, owe

_CONTENT = ["kind", "workflow", "subject", "title", "details", "next_step", "path", "weight", "fingerprint"]
_CONTENT += ["began_at", "evidence_at"]


@transaction.atomic
def publish(group: str, found: Sequence[Finding], newest_fact: datetime | None = None) -> None:
    """The duty to announce is written in the same transaction, so no alert can be lost between the two."""
    now, current = timezone.now(), {finding.key: finding for finding in found}
    known = {finding.key: finding for finding in Finding.objects.filter(group=group)}
    news = False
    for key, finding in current.items():
        finding.group, finding.changed_at, finding.openings = group, now, [now.isoformat()]
        if not (old := known.get(key)):
            finding.save()
        elif old.is_open and all(getattr(old, name) == getattr(finding, name) for name in _CONTENT):
            continue
        else:
            finding.pk, finding.openings = (
                old.pk,
                old.openings if old.is_open else [*old.openings[-4:], now.isoformat()],
            )
            finding.changed_at = old.changed_at if old.is_open and old.fingerprint == finding.fingerprint else now
            finding.save(update_fields=[*_CONTENT, "is_open", "changed_at", "openings"])
        news = True
    if over := [key for key, finding in known.items() if finding.is_open and key not in current]:
        Finding.objects.filter(key__in=over).update(is_open=False, changed_at=now, evidence_at=newest_fact or now)
        Mute.objects.filter(key__in=over, acknowledged=True).delete()
    if news or over:
        owe(later("announce", "all", None, Priority.ANNOUNCE))


def unmuted(scope: Scope) -> QuerySet[Finding]:
    found = Finding.objects.filter(is_open=True, repository_id__in=scope.ids).select_related("repository")
    return found.exclude(key__in=Mute.objects.in_force().values("key"))


def ranked(findings: list[Any]) -> list[Any]:
    """Most pressing first."""
    kinds = FindingKind.values
    return sorted(findings, key=lambda finding: (kinds.index(finding.kind), -finding.weight, finding.title))


def mute_of(key: str) -> Mute | None:
    return Mute.objects.in_force().filter(key=key).first()
