"""An analysis says what is wrong now; whatever it no longer says is over."""

from collections.abc import Callable, Sequence
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from dashboards.events import FindingsChanged
from dashboards.findings.models import Finding
from dashboards.kit.languages import Text
from ingest.work.wiring import emit

# The fields that an analysis sets.
_CONTENT = (
    "cause",
    "kind",
    "workflow",
    "subject",
    "diagnosis",
    "path",
    "weight",
    "hold",
    "fingerprint",
    "fingerprint_at",
    "began_at",
    "evidence_at",
)


@transaction.atomic
def publish(
    group: str,
    found: Sequence[Finding],
    newest_fact: datetime | None = None,
    has_recovered: Callable[[Finding], bool] = lambda _finding: True,
) -> None:
    """The duty to gather and announce is written in the same transaction, so no alert can be lost between them.

    `has_recovered` is asked of each finding that is over. If it ended for another reason, nobody hears that it is well.
    """
    now = timezone.now()
    current = {finding.key: finding for finding in found}
    still_open = {finding.key: finding for finding in Finding.objects.filter(group=group, is_open=True)}
    closed = Finding.objects.filter(group=group).in_bulk(current.keys() - still_open.keys(), field_name="key")

    changed = []
    for key, finding in current.items():
        finding.group = group
        finding.cause = finding.cause or key
        if key not in still_open:
            _open(finding, closed.get(key), still_open.get(finding.replaces), now)
            changed.append(finding)
        elif any(getattr(finding, name) != getattr(still_open[key], name) for name in _CONTENT):
            _update(finding, still_open[key], now)
            changed.append(finding)

    over = [finding for key, finding in still_open.items() if key not in current]
    replaced = {finding.replaces for finding in found}
    for finding in over:
        Finding.objects.filter(pk=finding.pk).update(
            is_open=False,
            has_recovered=finding.key not in replaced and has_recovered(finding),
            changed_at=now,
            evidence_at=newest_fact or now,
        )

    for repository_id in sorted({finding.repository_id for finding in (*changed, *over)}):
        emit(FindingsChanged(repository_id))


def say_why_closed(finding: Finding, why: Text) -> None:
    """Of one that is over and has not recovered. Its channels hear this in place of the usual words."""
    if why:
        finding.diagnosis.why_closed = why
        finding.save(update_fields=["diagnosis"])


def _open(finding: Finding, closed: Finding | None, replaced: Finding | None, now: datetime) -> None:
    finding.pk = closed.pk if closed else None
    finding.changed_at = now
    if replaced and _goes_on(replaced, finding):
        finding.problem_id = replaced.problem_id
    finding.save()


def _update(finding: Finding, stored: Finding, now: datetime) -> None:
    finding.pk = stored.pk
    finding.repository_id = stored.repository_id
    finding.changed_at = stored.changed_at if finding.fingerprint == stored.fingerprint else now
    has_broken_anew = finding.kind == stored.kind and not _goes_on(stored, finding)
    finding.save(update_fields=[*_CONTENT, "changed_at", *(["problem"] if has_broken_anew else [])])


def _goes_on(earlier: Finding, later: Finding) -> bool:
    """Otherwise the earlier trouble ended, and another began, between two analyses."""
    return later.began_at <= earlier.evidence_at
