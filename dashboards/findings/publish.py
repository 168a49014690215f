"""An analysis says what is wrong now; whatever it no longer says is over."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Protocol, TypeVar

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from dashboards.events import FindingsChanged
from dashboards.findings.models import Finding, FindingKind, Mute
from dashboards.kit.scope import Scope
from ingest.work.wiring import emit

KEPT_OPENINGS = 5  # enough to notice flapping

# The fields that an analysis sets.
_CONTENT = (
    "kind",
    "workflow",
    "subject",
    "title",
    "details",
    "next_step",
    "path",
    "weight",
    "fingerprint",
    "began_at",
    "evidence_at",
)


class Rankable(Protocol):
    """A finding, or a query's row of one."""

    @property
    def kind(self) -> str: ...

    @property
    def weight(self) -> float: ...

    @property
    def title(self) -> str: ...


R = TypeVar("R", bound=Rankable)


@transaction.atomic
def publish(
    group: str,
    found: Sequence[Finding],
    newest_fact: datetime | None = None,
    has_recovered: Callable[[Finding], bool] = lambda _finding: True,
) -> None:
    """The duty to announce is written in the same transaction, so no alert can be lost between the two.

    `has_recovered` is asked of each finding that is over. If it ended for another reason, the channels hear nothing.
    """
    now = timezone.now()
    current = {finding.key: finding for finding in found}
    stored = {finding.key: finding for finding in Finding.objects.filter(group=group, is_open=True)}
    stored |= Finding.objects.filter(group=group).in_bulk(current.keys() - stored.keys(), field_name="key")

    changed = [finding for key, finding in current.items() if _is_news(finding, stored.get(key))]
    for finding in changed:
        finding.group = group
        _save(finding, stored.get(finding.key), now)

    over = [key for key, finding in stored.items() if finding.is_open and key not in current]
    if over:
        withdrawn = [key for key in over if not has_recovered(stored[key])]
        Finding.objects.filter(key__in=withdrawn).update(told_open=False)
        Finding.objects.filter(key__in=over).update(is_open=False, changed_at=now, evidence_at=newest_fact or now)
        Mute.objects.filter(key__in=over, acknowledged=True).delete()

    if changed or over:
        emit(FindingsChanged())


def note_if_restated(finding: Finding, fingerprint_at: datetime) -> None:
    """Call it before `publish`, in one transaction, with the time of the newest fact behind the fingerprint.

    If the stored finding already took that fact in, a new fingerprint only reads it differently, and is no news.
    """
    has_seen_fact = Finding.objects.filter(key=finding.key, is_open=True, evidence_at__gte=fingerprint_at)
    has_seen_fact.exclude(fingerprint=finding.fingerprint).update(told_fingerprint=finding.fingerprint)


def _is_news(finding: Finding, stored: Finding | None) -> bool:
    if stored is None or not stored.is_open:
        return True
    return any(getattr(finding, name) != getattr(stored, name) for name in _CONTENT)


def _save(finding: Finding, stored: Finding | None, now: datetime) -> None:
    finding.changed_at = now
    if stored is None:
        finding.openings = [now.isoformat()]
        finding.save()
        return

    if stored.is_open:
        finding.openings = stored.openings
        if finding.fingerprint == stored.fingerprint:
            finding.changed_at = stored.changed_at
    else:
        finding.openings = [*stored.openings, now.isoformat()][-KEPT_OPENINGS:]

    # What the channels have been told stays as it is.
    finding.pk = stored.pk
    finding.save(update_fields=[*_CONTENT, "is_open", "changed_at", "openings"])


def unmuted(scope: Scope) -> QuerySet[Finding]:
    found = Finding.objects.filter(is_open=True, repository_id__in=scope.ids).select_related("repository")
    return found.exclude(key__in=Mute.objects.in_force().values("key"))


def ranked(findings: Iterable[R]) -> list[R]:
    """Most pressing first."""
    kinds = FindingKind.values
    return sorted(findings, key=lambda finding: (kinds.index(finding.kind), -finding.weight, finding.title))


def mute_of(key: str) -> Mute | None:
    return Mute.objects.in_force().filter(key=key).first()
