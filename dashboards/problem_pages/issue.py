"""A GitHub issue from a problem, when a person asks for one. It is written once, and ciwatch never edits it."""

from datetime import UTC, timedelta
from urllib.parse import quote, urlencode

from django.db.models import Min, Q
from django.utils import timezone

from dashboards.findings import actions
from dashboards.findings.kinds import FindingKind
from dashboards.findings.models import Problem
from dashboards.notify.message import absolute, tidy
from dashboards.notify.write_back.issues import MAX_ISSUE_PAGES, MAX_TITLE, issues_kept_for
from dashboards.notify.write_back.markdown import body_from, quoted
from dashboards.problems.rows import details_of
from ingest.errors import Unavailable, UserError
from ingest.github import client
from ingest.github.quota import RateLimited
from ingest.models import Job

# Longer than a request can take, so that GitHub has finished with one try before the next looks for its issue.
TURN = timedelta(minutes=2)
MAX_URL = 6000  # GitHub refuses about 8,000 bytes, and its sign-in page has to carry this one
MAX_TITLE_ERROR = 100  # characters
MAX_LINES = 10  # of each list in the body
CLOCK_SKEW = timedelta(hours=1)

_IN_PROGRESS = "Its issue was asked for a moment ago. If none appears here within two minutes, ask again."


class CannotWrite(UserError):
    """Nothing was written, so a person may safely open the issue from the filled-in link."""


def url_of(problem: Problem) -> str:
    """A person's, or else write-back's. That one is not stored with the problem, which may outlast its streak."""
    return problem.issue_url or next(iter(issues_kept_for(problem)), "")


def open_once(problem: Problem, author: str) -> None:
    if url_of(problem):
        return

    may_exist = problem.issue_asked_at is not None
    if not _take_turn(problem, only_if=Q(issue_asked_at=None) | Q(issue_asked_at__lt=timezone.now() - TURN)):
        return

    try:
        number = (_find(problem) if may_exist else None) or _create(problem)
    except (client.Refused, client.Rejected, RateLimited, _NoCredentials) as refusal:
        if not may_exist:
            Problem.objects.filter(pk=problem.pk).update(issue_asked_at=None)
        raise CannotWrite(_why_not(refusal)) from None
    except Unavailable as error:
        raise Unavailable(f"{error} Ask again in two minutes: if the issue was opened, it will be found.") from None
    if number:
        actions.link_issue(problem, f"{problem.repository.html_url}/issues/{number}", author)


def filled_in_link(problem: Problem) -> str:
    """To GitHub's form for a new issue. The lists are cut short until it fits."""
    for most in range(MAX_LINES, -1, -1):
        query = urlencode({"title": _title(problem), "body": _body(problem, most)})
        url = f"{problem.repository.html_url}/issues/new?{query}"
        if len(url) <= MAX_URL:
            break
    return url


class _NoCredentials(UserError):
    """As on a host that only serves pages."""


def _take_turn(problem: Problem, only_if: Q) -> bool:
    """False if it has an issue by now. Of requests that come together, the database lets one through."""
    now = timezone.now()
    unchanged = Problem.objects.filter(pk=problem.pk, issue_url="", issue_asked_at=problem.issue_asked_at)
    if unchanged.filter(only_if).update(issue_asked_at=now):
        problem.issue_asked_at = now
        return True

    problem.refresh_from_db(fields=["issue_url"])
    if not problem.issue_url:
        raise UserError(_IN_PROGRESS)
    return False


def _create(problem: Problem) -> int | None:
    try:
        client.check_credentials()
    except UserError as error:
        raise _NoCredentials(str(error)) from None

    if not _take_turn(problem, only_if=Q()):  # anew, since looking may have used it up
        return None
    new_issue = {"title": _title(problem), "body": _body(problem, MAX_LINES)}
    answer = client.request("POST", _path(problem), body=new_issue).data
    if not (isinstance(answer, dict) and isinstance(answer.get("number"), int)):
        raise client.bad_answer("did not name the new issue")
    return answer["number"]


def _find(problem: Problem) -> int | None:
    """The one from an earlier try, whose answer was lost."""
    known_since = problem.history.aggregate(first=Min("at"))["first"] or problem.began_at
    since = f"{(known_since - CLOCK_SKEW).astimezone(UTC):%FT%TZ}"
    for issue in client.every(_path(problem), max_pages=MAX_ISSUE_PAGES, state="all", since=since):
        if (issue.get("body") or "").startswith(_marker(problem)):
            return int(issue["number"])
    return None


def _why_not(refusal: Exception) -> str:
    if isinstance(refusal, RateLimited):
        return "ciwatch cannot open the issue now, since its quota on GitHub is used up."
    if isinstance(refusal, client.Refused):
        return f"ciwatch cannot open the issue itself. GitHub answered {refusal.status}: {refusal.reason}."
    return f"ciwatch cannot open the issue itself. {refusal}"


def _path(problem: Problem) -> str:
    return f"{problem.repository.api_path}/issues"


def _marker(problem: Problem) -> str:
    return f"<!-- ciwatch:problem:{problem.pk} -->"


def _title(problem: Problem) -> str:
    """A title has no code spans, so a zero-width space keeps a name in it from being a mention."""
    return tidy(_lasting_title(problem), MAX_TITLE * 2).replace("@", "@\u200b")[:MAX_TITLE]


def _lasting_title(problem: Problem) -> str:
    """The problem's own title counts nights, jobs or pull requests, and would be wrong tomorrow."""
    kind = problem.policy.name.en
    if problem.kind != FindingKind.NIGHTLY:
        return f"{kind}: {problem.diagnosis.short_subject or problem.subject}"

    # Its subject may count jobs. Its error tells it from the nightly's other problems.
    title = f"{kind}: {next(iter(problem.workflows), problem.subject)}"
    error = tidy(problem.diagnosis.error, MAX_TITLE_ERROR)
    return f"{title} ({error})" if error else title


def _body(problem: Problem, most: int) -> str:
    """With at most so many lines in each list."""
    diagnosis = problem.diagnosis
    breaks = [each.place for each in diagnosis.breaks]
    context = {
        "marker": _marker(problem),
        "since": f"{problem.began_at.astimezone(UTC):%F}",
        "details": [quoted(line) for line in details_of(problem)[:most]],
        "breaks": [quoted(place) for place in breaks[:most]],
        "tests": [quoted(test.name) for test in diagnosis.tests[:most]],
        "next_step": quoted(diagnosis.next_step.en) if most else "",
        "job_url": _job_url(problem),
        "commits_url": _commits_url(problem),
        "url": absolute(problem.path),
    }
    return body_from("problems/issue.md", context)


def _job_url(problem: Problem) -> str:
    """On GitHub, since the issue's readers may have no way into ciwatch."""
    job = Job.objects.filter(pk=problem.diagnosis.job_id or 0).only("run_id").first()
    return f"{problem.repository.html_url}/actions/runs/{job.run_id}/job/{job.pk}" if job else ""


def _commits_url(problem: Problem) -> str:
    changes = problem.diagnosis.changes or {}
    before, after = changes.get("before_sha"), changes.get("after_sha")
    if not (before and after) or before == after:
        return ""
    return f"{problem.repository.html_url}/compare/{quote(f'{before}...{after}', safe='')}"
