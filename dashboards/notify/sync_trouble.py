"""The finding that ciwatch itself cannot sync."""

from datetime import timedelta

from django.utils import timezone

from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding
from dashboards.findings.publish import publish
from dashboards.kit import words
from dashboards.kit.scope import link
from ingest.models import Repository

TROUBLE_AFTER = timedelta(minutes=30)  # most of GitHub's own incidents are over by then
GROUP = "sync"


def publish_findings() -> None:
    failing = Repository.objects.filter(paused=False, failing_since__lte=timezone.now() - TROUBLE_AFTER)
    found = [_finding(repository) for repository in failing]
    if found or Finding.objects.filter(group=GROUP, is_open=True).exists():
        publish(GROUP, found)


def _finding(repository: Repository) -> Finding:
    since = repository.failing_since or timezone.now()
    staleness = f"Its pages show things as they stood on {words.moment(repository.listed_until)}."
    return Finding(
        key=f"sync:{repository.pk}",
        kind=FindingKind.SYNC,
        repository=repository,
        subject=repository.full_name,
        title=f"ciwatch cannot sync {repository.full_name}",
        details=[repository.error, staleness],
        next_step="Run `ciwatch doctor`.",
        path=link("status"),
        began_at=since,
        evidence_at=since,
    )
