"""Issues, comments and statuses on GitHub, each off unless configured.

Before creating anything it looks for its own marker, so a retry after a lost answer makes no duplicate.
"""

import re
from collections.abc import Iterator
from typing import Any

from django.db.models import Q
from django.template.loader import render_to_string

from dashboards.benchmarks.comparison import against_default
from dashboards.failures import triage
from dashboards.findings.models import Finding, FindingKind, Mute
from dashboards.kinds import FindingKey
from dashboards.kit import words
from dashboards.kit.scope import link
from dashboards.nightly.models import Schedule
from dashboards.notify.config import WRITE_BACK, WriteBack
from dashboards.notify.message import absolute, tidy
from dashboards.notify.models import Written
from ingest.config import matches
from ingest.github import client
from ingest.models import Measurement, Repository
from ingest.models.base import content_id
from ingest.work.keys import PullRequestKey
from ingest.work.types import Task

MAX_BODY = 60_000
MAX_ROWS, HISTORY_NIGHTS = 25, 14
COMMENT_MARKER = "<!-- ciwatch:pull-request -->"


def _settings(repository: Repository, feature: str) -> WriteBack | None:
    return next(
        (
            each
            for each in WRITE_BACK.get()
            if getattr(each, feature) and matches(each.repositories, repository.full_name)
        ),
        None,
    )


def quoted(text: object) -> str:
    """Inside a code span GitHub sees no mention, link or markup."""
    inner = (
        re.sub(r"[`|]", lambda mark: {"`": "ˋ", "|": "¦"}[mark[0]], tidy(str(text), 300))
        .replace("<!--", "<\u200b!--")
        .strip()
    )
    return f"`{inner}`" if inner else ""


def _issue_body(finding: Finding) -> str:
    schedule = Schedule.objects.filter(pk=int(finding.key.partition(":")[2])).first()
    nights = [
        {
            "day": due[:10],
            "verdict": verdict,
            "reason": quoted(reason),
            "url": run_id and f"{finding.repository.html_url}/actions/runs/{run_id}",
        }
        for due, run_id, verdict, reason in (schedule.nights[: -HISTORY_NIGHTS - 1 : -1] if schedule else ())
    ]
    context = {"finding": finding, "details": map(quoted, finding.details), "next_step": quoted(finding.next_step)}
    return render_to_string("notify/issue.md", context | {"nights": nights, "url": absolute(finding.path)})[:MAX_BODY]


def findings_with_outdated_issues() -> Iterator[Finding]:
    if not WRITE_BACK.get():
        return
    written = dict(Written.objects.filter(key__startswith=f"{FindingKind.NIGHTLY}:").values_list("key", "content"))
    announced = Q(is_open=True, told_open=True) & ~Q(key__in=Mute.objects.in_force().values("key"))
    for finding in Finding.objects.filter(
        announced | Q(key__in=list(written)), kind=FindingKind.NIGHTLY
    ).select_related("repository"):
        if _settings(finding.repository, "nightly_issues") and written.get(finding.key) != content_id(
            _issue_body(finding), finding.told_open
        ):
            yield finding


def keep_issue(task: Task[FindingKey]) -> None:
    finding = Finding.objects.select_related("repository").filter(key=task.key.finding_key).first()
    if not finding or not (settings := _settings(finding.repository, "nightly_issues")):
        return
    path, body = f"{finding.repository.api_path}/issues", _issue_body(finding)
    record = Written.objects.get_or_create(key=task.key.finding_key, repository=finding.repository)[0]
    title = tidy(settings.issue_title.replace("{workflow}", finding.workflow), 250)
    number = record.number or _find_issue(path, f"<!-- ciwatch:{finding.key} -->", title, settings)
    if number:
        changes = {"body": body} | ({} if finding.told_open else {"state": "closed", "state_reason": "completed"})
        client.request("PATCH", f"{path}/{number}", body=changes)
    elif finding.told_open:
        number = client.request(
            "POST", path, body={"title": title, "body": body, "labels": settings.issue_labels}
        ).data["number"]
    if finding.told_open:
        record.number, record.content = number, content_id(body, True)
        record.save()
    else:
        record.delete()  # the next break gets an issue of its own


def _find_issue(path: str, marker: str, title: str, settings: WriteBack) -> int | None:
    """Not filtered by label, since GitHub drops the labels of a new issue if the token may not push."""
    adoptable = None
    for issue in client.every(path, max_pages=10, state="open"):
        if "pull_request" in issue:
            continue
        if (issue.get("body") or "").startswith(marker):
            return int(issue["number"])
        labels = {label["name"].lower() for label in issue.get("labels", ())}
        if issue["title"] == title and labels >= {name.lower() for name in settings.issue_labels}:
            adoptable = adoptable or int(issue["number"])
    return adoptable


def writes_on_pull_requests(repository: Repository) -> bool:
    return bool(_settings(repository, "pull_request_comments") or _settings(repository, "benchmark_status"))


def keep_comment(task: Task[PullRequestKey]) -> None:
    repository, number = task.repository(), task.key.number
    runs = [run for run in triage.current_runs(repository, number)[0] if run.has_jobs]
    items, compared = triage.triage(runs), against_default(repository, pull_request=number)
    url, moved = (
        absolute(link("pull", *repository.full_name.split("/"), number)),
        [r for r in compared if r.verdict in ("regression", "nan")],
    )
    if compared and _settings(repository, "benchmark_status"):
        summary = (
            f"{len(moved)} of {len(compared)} series regressed" if moved else f"No regression in {len(compared)} series"
        )
        _set_status(
            repository, number, {"state": "failure" if moved else "success", "description": summary, "target_url": url}
        )
    record = Written.objects.filter(key=f"comment:{task.key}").first()
    if _settings(repository, "pull_request_comments") and (items or compared or record):
        context = {
            "verdict": triage.verdict_of(items),
            "items": [
                (item.label_text, quoted(item.what), quoted(item.reason), absolute(item.log_url))
                for item in items[:MAX_ROWS]
            ],
            "benchmarks": [(quoted(row.name), words.signed(row.percent), row.verdict) for row in compared[:MAX_ROWS]],
            "more": max(len(items), len(compared)) > MAX_ROWS,
            "url": url,
        }
        _put_comment(
            repository, number, f"comment:{task.key}", render_to_string("notify/comment.md", context)[:MAX_BODY]
        )


def _put_comment(repository: Repository, number: int, key: str, body: str) -> None:
    record = Written.objects.get_or_create(key=key, repository=repository)[0]
    if record.content == content_id(body):
        return
    path = f"{repository.api_path}/issues"
    if not record.number:
        comments = client.every(f"{path}/{number}/comments", max_pages=20)
        record.number = next((each["id"] for each in comments if each["body"].startswith(COMMENT_MARKER)), None)
    try:
        if record.number:
            client.request("PATCH", f"{path}/comments/{record.number}", body={"body": body})
    except client.Refused as refusal:
        if refusal.status != 404:  # someone deleted it
            raise
        record.number = None
    record.number = record.number or client.request("POST", f"{path}/{number}/comments", body={"body": body}).data["id"]
    record.content = content_id(body)
    record.save()


def _set_status(repository: Repository, number: int, status: dict[str, Any]) -> None:
    measured = (
        Measurement.objects.filter(series__repository=repository, pull_request=number, on_default=False)
        .latest("at")
        .sha
    )
    pull = repository.pullrequest_set.filter(number=number).first()
    sha = pull.head_sha if pull and measured and pull.head_sha.startswith(measured) else measured
    if len(sha) < 40:  # GitHub takes only a whole one
        return
    record = Written.objects.get_or_create(key=f"status:{repository.pk}#{number}", repository=repository)[0]
    if record.content != content_id(sha, status):
        client.request("POST", f"{repository.api_path}/statuses/{sha}", body=status | {"context": "ciwatch/benchmarks"})
        record.content = content_id(sha, status)
        record.save()
