"""One box for an error, test, job, runner, pull request, commit or benchmark."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from dashboards.benchmarks.models import Trend
from dashboards.benchmarks.titles import titles_of
from dashboards.failures import wording
from dashboards.failures.report import Group, failures
from dashboards.findings.models import Problem
from dashboards.kit import words
from dashboards.kit.reports import Paging
from dashboards.kit.scope import ALL_TIME, DEFAULT_WINDOW, EARLIEST_DAY, Scope, link, parse_since
from dashboards.queue.pools import Pools
from dashboards.queue.report import has_ever_run, runners
from ingest.models import Job, PullRequest, Run, Test, Workflow
from ingest.parsers.patterns import Pattern

MAX_RESULTS = 12  # from each finder
RECENT_JOBS = 20_000  # names have no index, so only the newest jobs are searched
MAX_MATCHING_JOBS = 300  # most of them share a name
MAX_RUNS_OF_PULL_REQUEST = 200
ERROR_LENGTH = 200  # about two lines

_PULL_REQUEST_NUMBER = Pattern(r"(?i)(?:(?:pr|pull(?: request)?)[ -]*#?|(?P<repository>[\w./-]*)#)?(?P<number>\d{1,9})")
_GITHUB_ID = Pattern(r"\d{1,18}")
_SHA = Pattern(r"[0-9a-f]{7,64}")
# On any host, since GitHub Enterprise has its own.
_ADDRESS = Pattern(r"<?(?:https?://[^/\s]+|(?:[\w-]+\.)+\w+)/([\w.-]+/[\w.-]+)/([^\s?#>]+)\S*")
# What the rest of an address names. The first that fits counts.
_PLACES = (
    Pattern(r"actions/runs/\d+/(?:attempts/\d+/)?jobs?/(\d+)"),
    Pattern(r"(?:actions/)?runs/(\d+)"),
    Pattern(r"(?:pull/\d+/)?commits?/([0-9a-fA-F]{7,64})"),
)
_PULL_PLACE = Pattern(r"pull/(\d+)")


class Result(NamedTuple):
    text: str
    place: str  # its repository, or what kind of thing it is
    url: str
    notes: tuple[str, ...] = ()  # quieter lines below it


Finder = Callable[[Scope, str], Iterator[Result]]


def _pull_request(repository: str, number: int, title: str) -> Result:
    return Result(f"#{number} {title}".strip(), repository, link("pull", *repository.split("/"), number))


def _titles_of_pull_request(scope: Scope, number: int) -> dict[int, str]:
    """By repository. A pull request that was never fetched is still known by the title of its runs."""
    runs = Run.objects.filter(repository_id__in=scope.ids, pull_request=number)
    titles: dict[int, str] = {}
    for run in runs.select_related("workflow")[:MAX_RUNS_OF_PULL_REQUEST]:
        titles[run.repository_id] = run.own_title or titles.get(run.repository_id, "")

    pulls = PullRequest.objects.filter(repository_id__in=scope.ids, number=number)
    titles.update(pulls.values_list("repository_id", "title"))
    return titles


def _pull_requests(scope: Scope, text: str) -> Iterator[Result]:
    if match := _PULL_REQUEST_NUMBER.fullmatch(text):
        number = int(match["number"])
        named = (match["repository"] or "").lower()
        for repository_id, title in _titles_of_pull_request(scope, number).items():
            full_name = scope.name(repository_id).lower()
            if named in ("", full_name, full_name.partition("/")[2]):
                yield _pull_request(scope.name(repository_id), number, title)
        return

    pulls = PullRequest.objects.filter(repository_id__in=scope.ids, title__icontains=text)
    for pull in pulls.order_by("-number")[:MAX_RESULTS]:
        yield _pull_request(scope.name(pull.repository_id), pull.number, pull.title)


def _commits(scope: Scope, text: str) -> Iterator[Result]:
    prefix = text.lower()
    if not _SHA.fullmatch(prefix):
        return

    # Unlike startswith, a range uses the index. "g" follows every hexadecimal digit.
    runs = Run.objects.filter(repository_id__in=scope.ids, sha__gte=prefix, sha__lt=prefix + "g")
    for repository_id, sha in runs.values_list("repository_id", "sha").distinct()[:MAX_RESULTS]:
        repository = scope.name(repository_id)
        yield Result(f"Commit {sha[:10]}", repository, link("commit", *repository.split("/"), sha))


def _problems(scope: Scope, text: str) -> Iterator[Result]:
    problems = Problem.objects.filter(repository_id__in=scope.ids, is_open=True, title__icontains=text)
    for problem in problems.by_harm()[:MAX_RESULTS]:
        yield Result(problem.title, scope.name(problem.repository_id), problem.path)


def _tests(scope: Scope, text: str) -> Iterator[Result]:
    tests = Test.objects.filter(repository_id__in=scope.ids, name__icontains=text)
    for test in tests.order_by("name")[:MAX_RESULTS]:
        yield Result(test.name, scope.name(test.repository_id), link("test", test.pk))


def _jobs_and_runs_by_id(scope: Scope, text: str) -> Iterator[Result]:
    if not _GITHUB_ID.fullmatch(text):
        return

    for job in Job.objects.filter(repository_id__in=scope.ids, pk=text):
        yield Result(job.name, scope.name(job.repository_id), link("job", job.pk))
    for run in Run.objects.filter(repository_id__in=scope.ids, pk=text):
        yield Result(f"Run {run.pk}", scope.name(run.repository_id), link("run", run.pk))


def _newest_id_left_out() -> int:
    ids = Job.objects.order_by("-id").values_list("id", flat=True)
    return ids[RECENT_JOBS:].first() or 0


def _jobs_by_name(scope: Scope, text: str) -> Iterator[Result]:
    jobs = Job.objects.filter(repository_id__in=scope.ids, id__gt=_newest_id_left_out(), name__icontains=text)
    newest = jobs.order_by("-id").values_list("repository_id", "name")[:MAX_MATCHING_JOBS]
    distinct = list(dict.fromkeys(newest))

    for repository_id, name in distinct[:MAX_RESULTS]:
        repository = scope.name(repository_id)
        yield Result(name, repository, link("jobs", repo=repository, q=name))


def _workflows(scope: Scope, text: str) -> Iterator[Result]:
    workflows = Workflow.objects.filter(repository_id__in=scope.ids, name__icontains=text)
    for workflow in workflows.select_related("schedule")[:MAX_RESULTS]:
        is_nightly = hasattr(workflow, "schedule")
        url = link("schedule", workflow.pk) if is_nightly else link("jobs", workflow=workflow.name)
        yield Result(f"Workflow {workflow.name}", scope.name(workflow.repository_id), url)


def _machines(scope: Scope, text: str) -> Iterator[Result]:
    names = [runner.name for runner in runners(scope, Paging(limit=MAX_RESULTS, search=text)).runners]
    for name in names:
        yield Result(name, "machine", link("runner", name=name))
    if text not in names and has_ever_run(scope, text):
        yield Result(text, "the jobs of this runner", link("jobs", runner=text, since=ALL_TIME))


def _pools(scope: Scope, text: str) -> Iterator[Result]:
    names = [name for name in sorted(Pools(scope).by_name) if text.lower() in name.lower()]
    for name in names[:MAX_RESULTS]:
        yield Result(name, "pool", scope.link("pool", pool=name))


def _benchmarks(scope: Scope, text: str) -> Iterator[Result]:
    trends = Trend.objects.filter(repository_id__in=scope.ids, search__contains=text.lower())
    found = list(trends.select_related("series").order_by("rank", "name")[:MAX_RESULTS])
    titles = titles_of(trend.series for trend in found)
    for trend in found:
        yield Result(titles[trend.pk].text, scope.name(trend.repository_id), link("series", trend.pk))


def _error(group: Group, scope: Scope, text: str) -> Result:
    url = scope.link("failure", group.id, q=text)
    if not group.match:
        seen = f"First seen {words.day(group.first_seen)}, last seen {words.day(group.last_seen)}"
        return Result(group.signature, group.category, url, (seen,))

    notes = (wording.when(group.match), wording.where(group.match))
    return Result(words.shortened(group.match.text, ERROR_LENGTH), group.category, url, notes)


def _errors(scope: Scope, text: str) -> Iterator[Result]:
    """The search page has no window, so all history is searched."""
    found = failures(replace(scope, since=EARLIEST_DAY), Paging(sort="-last_seen", limit=MAX_RESULTS, search=text))
    for group in found.groups:
        yield _error(group, scope, text)

    if found.total > len(found.groups) or found.remarks():
        url = scope.link("failures", q=text, since=EARLIEST_DAY)
        yield Result(f"See {words.count(found.total, 'group')} on the Failures page", "", url, tuple(found.remarks()))


_SECTIONS: dict[str, list[Finder]] = {
    "Open problems": [_problems],
    "Pull requests and commits": [_pull_requests, _commits],
    "Tests": [_tests],
    "Jobs and workflows": [_jobs_and_runs_by_id, _jobs_by_name, _workflows],
    "Runners": [_machines, _pools],
    "Benchmarks": [_benchmarks],
    "Errors": [_errors],
}


def _named_by_address(scope: Scope, text: str) -> dict[str, list[Result]]:
    address = _ADDRESS.fullmatch(text)
    if not address:
        return {}

    repository, rest = address.groups()
    named = {key: each for key, each in scope.visible.items() if each.full_name.lower() == repository.lower()}
    scope = replace(scope, repositories=named)
    found: list[Result] = []
    if place := next(filter(None, (pattern.match(rest) for pattern in _PLACES)), None):
        found = [*_jobs_and_runs_by_id(scope, place[1]), *_commits(scope, place[1])]
    if not found and (pull := _PULL_PLACE.match(rest)):
        found = list(_pull_requests(scope, pull[1]))
    return {"At that address": found} if found else {}


def search(scope: Scope, text: str) -> dict[str, list[Result]]:
    """Results under their headings. A heading with none is left out."""
    # The page has no window, so a short one that is only passing through must not hide a machine or a pool.
    scope = replace(scope, since=min(scope.since, parse_since(DEFAULT_WINDOW)))
    sections = _named_by_address(scope, text)
    for heading, finders in _SECTIONS.items():
        results: list[Result] = []
        for finder in finders:
            results.extend(finder(scope, text))
        if results:
            sections[heading] = results
    return sections
