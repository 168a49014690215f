"""One issue for each streak of a nightly: opened with its alert, rewritten each night, and closed on recovery."""

from http import HTTPStatus
from typing import NamedTuple

from django.db.models import Q

from dashboards.findings.models import Finding, FindingKind, Mute
from dashboards.kinds import FindingKey
from dashboards.nightly.models import Schedule
from dashboards.notify.config import WRITE_BACK, WriteBack, write_backs_for
from dashboards.notify.message import absolute, tidy
from dashboards.notify.models import Written
from dashboards.notify.write_back.markdown import body_from, quoted
from dashboards.notify.write_back.refusals import unless_closed_to_writing
from dashboards.verdicts.types import Verdict
from ingest.github import client
from ingest.models import Repository
from ingest.models.base import content_id
from ingest.work.types import Task

HISTORY_NIGHTS = 14  # two weeks
MAX_TITLE = 250  # within GitHub's 256
MAX_ISSUE_PAGES = 10  # the newest come first, and one whose answer was just lost is among them


class _NightRow(NamedTuple):
    day: str
    url: str  # empty if it was missed
    verdict: Verdict
    reason: str


def findings_with_outdated_issues() -> list[Finding]:
    """Those whose issues are to be opened, rewritten or closed."""
    if not WRITE_BACK.get():
        return []

    records = Written.objects.filter(key__startswith=f"{FindingKind.NIGHTLY}:")
    written_ids = dict(records.values_list("key", "content"))
    is_muted = Q(key__in=Mute.objects.in_force().values("key"))
    is_announced = Q(is_open=True, told_open=True) & ~is_muted
    has_issue = Q(key__in=list(written_ids))
    findings = Finding.objects.filter(is_announced | has_issue, kind=FindingKind.NIGHTLY)

    outdated = []
    for finding in findings.select_related("repository"):
        if not _settings(finding.repository):
            continue
        if written_ids.get(finding.key) != content_id(_body(finding), finding.told_open):
            outdated.append(finding)
    return outdated


def keep_issue(task: Task[FindingKey]) -> None:
    finding = Finding.objects.select_related("repository").filter(key=task.key.finding_key).first()
    settings = _settings(finding.repository) if finding else None
    if not (finding and settings):
        return

    path = f"{finding.repository.api_path}/issues"
    title = tidy(settings.issue_title.replace("{workflow}", finding.workflow), MAX_TITLE)
    body = _body(finding)
    record, _ = Written.objects.get_or_create(key=finding.key, repository=finding.repository)
    change = {"body": body} if finding.told_open else {"body": body, "state": "closed", "state_reason": "completed"}

    with unless_closed_to_writing(f"The issue for {finding.workflow} in {finding.repository.full_name}"):
        if not (record.number and _edit_issue(path, record.number, change)):
            record.number = _find_issue(path, finding.key, title, settings)
            if record.number:
                client.request("PATCH", f"{path}/{record.number}", body=change)
            elif finding.told_open and finding.is_open:  # and not one whose recovery is about to be told
                new_issue = {"title": title, "body": body, "labels": settings.issue_labels}
                record.number = client.request("POST", path, body=new_issue).data["number"]

    if finding.told_open:
        record.content = content_id(body, finding.told_open)
        record.save()
    else:
        record.delete()  # the next break gets an issue of its own


def _edit_issue(path: str, number: int, change: dict[str, str]) -> bool:
    """False if it is out of reach. GitHub redirects to one that was transferred, where the token may not write."""
    try:
        client.request("PATCH", f"{path}/{number}", body=change)
    except client.Refused as refusal:
        is_forbidden = refusal.status == HTTPStatus.FORBIDDEN
        if refusal.is_gone or (is_forbidden and _was_transferred(path, number)):
            return False
        raise
    return True


def _was_transferred(path: str, number: int) -> bool:
    repository_url = client.get(f"{path}/{number}").data.get("repository_url")
    return bool(repository_url) and not f"{repository_url}/issues".lower().endswith(path.lower())


def _settings(repository: Repository) -> WriteBack | None:
    for settings in write_backs_for(repository):
        if settings.nightly_issues:
            return settings
    return None


def _find_issue(path: str, finding_key: str, title: str, settings: WriteBack) -> int | None:
    """The open issue with ciwatch's marker, or else a team's own with the same title and labels.

    The listing is not filtered by label, since GitHub drops the labels of a new issue if the token may not push.
    """
    marker = f"<!-- ciwatch:{finding_key} -->"
    wanted_labels = {name.lower() for name in settings.issue_labels}

    adoptable = []
    for issue in client.every(path, max_pages=MAX_ISSUE_PAGES, state="open"):
        if "pull_request" in issue:
            continue

        body = issue.get("body") or ""
        if body.startswith(marker):
            return int(issue["number"])

        labels = {label["name"].lower() for label in issue.get("labels", ())}
        if issue["title"] == title and wanted_labels <= labels:
            adoptable.append(int(issue["number"]))
    return adoptable[0] if adoptable else None


def _body(finding: Finding) -> str:
    context = {
        "finding": finding,
        "details": [quoted(line) for line in finding.details],
        "next_step": quoted(finding.next_step),
        "nights": _latest_nights(finding),
        "url": absolute(finding.path),
    }
    return body_from("notify/issue.md", context)


def _latest_nights(finding: Finding) -> list[_NightRow]:
    """Newest first."""
    _kind, _, workflow_id = finding.key.partition(":")
    schedule = Schedule.objects.filter(pk=int(workflow_id)).first()
    if not schedule:
        return []

    rows = []
    for night in reversed(schedule.nights[-HISTORY_NIGHTS:]):
        url = f"{finding.repository.html_url}/actions/runs/{night.run_id}" if night.run_id else ""
        rows.append(_NightRow(day=f"{night.due:%F}", url=url, verdict=night.verdict, reason=quoted(night.reason)))
    return rows
