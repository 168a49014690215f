"""The finding that ciwatch itself cannot sync."""

from datetime import timedelta

from django.utils import timezone

from dashboards.findings.diagnosis import Diagnosis
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding
from dashboards.findings.publish import publish
from dashboards.kit import words
from dashboards.kit.languages import Text, zh_moment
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
    return Finding(
        key=f"sync:{repository.pk}",
        kind=FindingKind.SYNC,
        repository=repository,
        subject=repository.full_name,
        diagnosis=_diagnosis(repository),
        path=link("status"),
        began_at=since,
        evidence_at=since,
    )


def _diagnosis(repository: Repository) -> Diagnosis:
    if synced_at := repository.listed_until:
        staleness = Text(
            f"Its pages show things as they stood on {words.moment(synced_at)}.",
            f"页面上的数据停留在 {zh_moment(synced_at)}。",
        )
    else:
        staleness = Text("It has never been synced.", "该仓库还从未同步成功。")

    return Diagnosis(
        title=Text(f"ciwatch cannot sync {repository.full_name}", f"ciwatch 无法同步 {repository.full_name}"),
        error=repository.error,
        remarks=[staleness],
        next_step=Text("Run `ciwatch doctor`.", "运行 `ciwatch doctor` 排查。"),
    )
