"""One issue for each streak of a nightly: opened with its alert, rewritten each night, and closed on recovery."""

from http import HTTPStatus
from typing import NamedTuple

from dashboards.findings.diagnosis import Diagnosis
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Finding, Happening, Problem, State
from dashboards.kinds import FindingKey
from dashboards.kit.scope import link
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
MAX_FINDINGS = 10  # the newest

_KEY = "nightly:"  # with the workflow's id; the marker in an issue holds it


class _Part(NamedTuple):
    title: str
    details: list[str]
    next_step: str


class _NightRow(NamedTuple):
    day: str
    url: str  # empty if it was missed
    verdict: Verdict
    reason: str


class NightlyIssue(NamedTuple):
    schedule: Schedule
    findings: list[Finding]  # what is red; or what was, until its end has been told
    is_wanted: bool  # somebody is to be troubled with it

    @property
    def key(self) -> str:
        return f"{_KEY}{self.schedule.pk}"

    @property
    def is_open(self) -> bool:
        return bool(self.findings)


def _issue_of(schedule: Schedule) -> NightlyIssue:
    of_schedule = Finding.objects.filter(group=schedule.finding_group, kind=FindingKind.NIGHTLY)
    in_order = of_schedule.select_related("problem").order_by("-began_at", "key")
    red = list(in_order.filter(is_open=True))
    told = [finding.problem for finding in red if finding.problem and finding.problem.told_open]
    if not red:
        red = list(in_order.filter(problem__is_open=False, problem__told_open=True, has_recovered=True))
    is_wanted = any(problem.state == State.OPEN and not _has_own_issue(problem, schedule) for problem in told)
    return NightlyIssue(schedule, red, is_wanted)


def _has_own_issue(problem: Problem, schedule: Schedule) -> bool:
    """From a person, in this repository. One from before the problem last came back is probably closed."""
    if not problem.issue_url.lower().startswith(f"{schedule.repository.html_url}/issues/".lower()):
        return False
    opened_at = max(problem.openings, default=problem.began_at)
    return problem.history.filter(what=Happening.ISSUE_OPENED, at__gte=opened_at).exists()


def issues_kept_for(problem: Problem) -> list[str]:
    """The addresses of those of the nightlies that it keeps red. The leading nightly's comes first."""
    if not _settings(problem.repository):
        return []  # what was written before is no longer kept, and may be of a streak that is over

    red = problem.findings.filter(kind=FindingKind.NIGHTLY, is_open=True).order_by("began_at", "key")
    keys = dict.fromkeys(_KEY + group.partition(":")[2] for group in red.values_list("group", flat=True))
    numbers = dict(Written.objects.filter(key__in=list(keys)).values_list("key", "number"))
    return [f"{problem.repository.html_url}/issues/{numbers[key]}" for key in keys if numbers.get(key)]


def outdated_issues() -> list[NightlyIssue]:
    """Those that are to be opened, rewritten or closed."""
    if not WRITE_BACK.get():
        return []

    written_ids = dict(Written.objects.filter(key__startswith=_KEY).values_list("key", "content"))
    groups = Finding.objects.filter(kind=FindingKind.NIGHTLY, is_open=True).values_list("group", flat=True)
    workflow_ids = {int(key.partition(":")[2]) for key in (*written_ids, *groups)}

    outdated = []
    for schedule in Schedule.objects.filter(pk__in=workflow_ids).select_related("repository"):
        if not _settings(schedule.repository):
            continue
        issue = _issue_of(schedule)
        is_kept = issue.is_wanted or issue.key in written_ids
        if is_kept and written_ids.get(issue.key) != content_id(_body(issue), issue.is_open):
            outdated.append(issue)
    return outdated


def keep_issue(task: Task[FindingKey]) -> None:
    workflow_id = int(task.key.finding_key.removeprefix(_KEY))
    schedule = Schedule.objects.select_related("repository", "workflow").filter(pk=workflow_id).first()
    settings = _settings(schedule.repository) if schedule else None
    if not (schedule and settings):
        return

    issue = _issue_of(schedule)
    repository = schedule.repository
    path = f"{repository.api_path}/issues"
    title = tidy(settings.issue_title.replace("{workflow}", schedule.workflow.name), MAX_TITLE)
    body = _body(issue)
    record, _ = Written.objects.get_or_create(key=issue.key, repository=repository)
    change = {"body": body} if issue.is_open else {"body": body, "state": "closed", "state_reason": "completed"}

    with unless_closed_to_writing(f"The issue for {schedule.workflow.name} in {repository.full_name}"):
        if not (record.number and _edit_issue(path, record.number, change)):
            record.number = _find_issue(path, issue.key, title, settings)
            if record.number:
                client.request("PATCH", f"{path}/{record.number}", body=change)
            elif issue.is_wanted:
                new_issue = {"title": title, "body": body, "labels": settings.issue_labels}
                record.number = client.request("POST", path, body=new_issue).data["number"]

    if issue.is_open:
        record.content = content_id(body, issue.is_open)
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


def _body(issue: NightlyIssue) -> str:
    diagnoses = [finding.diagnosis for finding in issue.findings[:MAX_FINDINGS]]
    context = {
        "issue": issue,
        "began_at": min((finding.began_at for finding in issue.findings), default=None),
        "parts": [_part(diagnosis) for diagnosis in diagnoses],
        "nights": _latest_nights(issue.schedule),
        "url": absolute(link("schedule", issue.schedule.pk)),
    }
    return body_from("notify/issue.md", context)


def _part(diagnosis: Diagnosis) -> _Part:
    details = [quoted(line) for line in diagnosis.details()]
    return _Part(title=quoted(diagnosis.title.en), details=details, next_step=quoted(diagnosis.next_step.en))


def _latest_nights(schedule: Schedule) -> list[_NightRow]:
    """Newest first."""
    rows = []
    for night in reversed(schedule.nights[-HISTORY_NIGHTS:]):
        url = f"{schedule.repository.html_url}/actions/runs/{night.run_id}" if night.run_id else ""
        rows.append(_NightRow(day=f"{night.due:%F}", url=url, verdict=night.verdict, reason=quoted(night.reason)))
    return rows
