"""One box for a test, job, runner, pull request, commit or benchmark."""

import re
from collections.abc import Iterator

from dashboards.benchmarks.models import Trend
from dashboards.kit.reports import Paging
from dashboards.kit.scope import Scope, link
from dashboards.queue.pools import Pools
from dashboards.queue.report import runners
from ingest.models import Job, PullRequest, Run, Test, Workflow

MOST = 12
RECENT_JOBS = 20_000
Result = tuple[str, str, str]  # its text, where it is, and its address


def _changes(scope: Scope, text: str) -> Iterator[Result]:
    runs, pulls = (
        Run.objects.filter(repository_id__in=scope.ids),
        PullRequest.objects.filter(repository_id__in=scope.ids),
    )
    if number := re.fullmatch(r"#?(\d{1,9})", text):
        titles = dict(runs.filter(pull_request=number[1]).values_list("repository_id", "title")[:200])
        found = [
            (key, int(number[1]), title)
            for key, title in (
                titles | dict(pulls.filter(number=number[1]).values_list("repository_id", "title"))
            ).items()
        ]
    else:
        found = list(
            pulls.filter(title__icontains=text)
            .order_by("-number")
            .values_list("repository_id", "number", "title")[:MOST]
        )
    for key, pull, title in found:
        yield f"#{pull} {title}", scope.name(key), link("pull", *scope.name(key).split("/"), pull)
    if re.fullmatch(r"[0-9a-f]{7,64}", sha := text.lower()):
        for key, whole in (
            runs.filter(sha__gte=sha, sha__lt=sha + "g").values_list("repository_id", "sha").distinct()[:MOST]
        ):
            yield f"Commit {whole[:10]}", scope.name(key), link("commit", *scope.name(key).split("/"), whole)


def _jobs(scope: Scope, text: str) -> Iterator[Result]:
    jobs = Job.objects.filter(repository_id__in=scope.ids)
    if re.fullmatch(r"\d{1,18}", text):
        yield from ((job.name, scope.name(job.repository_id), link("job", job.pk)) for job in jobs.filter(pk=text))
        for run in Run.objects.filter(pk=text, repository_id__in=scope.ids):
            yield f"Run {run.pk}", scope.name(run.repository_id), link("run", run.pk)
    edge = list(Job.objects.order_by("-id").values_list("id", flat=True)[RECENT_JOBS:][:1])
    matching = jobs.filter(id__gt=edge[0] if edge else 0, name__icontains=text).order_by("-id")
    for key, name in list(dict.fromkeys(matching.values_list("repository_id", "name")[:300]))[:MOST]:
        yield name, scope.name(key), link("jobs", repo=scope.name(key), q=name)
    for each in Workflow.objects.filter(repository_id__in=scope.ids, name__icontains=text).select_related("schedule")[
        :MOST
    ]:
        url = link("schedule", each.pk) if hasattr(each, "schedule") else link("jobs", workflow=each.name)
        yield f"Workflow {each.name}", scope.name(each.repository_id), url


def search(scope: Scope, text: str) -> dict[str, list[Result]]:
    tests = Test.objects.filter(repository_id__in=scope.ids, name__icontains=text).order_by("name")[:MOST]
    trends = Trend.objects.filter(repository_id__in=scope.ids, search__contains=text.lower()).order_by("rank", "name")[
        :MOST
    ]
    machines = [
        (row.name, "machine", link("runner", name=row.name))
        for row in runners(scope, Paging(limit=MOST, search=text)).runners
    ]
    pools = [
        (name, "pool", scope.link("pool", pool=name))
        for name in sorted(Pools(scope).by_name)
        if text.lower() in name.lower()
    ]
    results = {
        "Pull requests and commits": list(_changes(scope, text)),
        "Tests": [(test.name, scope.name(test.repository_id), link("test", test.pk)) for test in tests],
        "Jobs and workflows": list(_jobs(scope, text)),
        "Runners": machines + pools[:MOST],
        "Benchmarks": [(trend.name, scope.name(trend.repository_id), link("series", trend.pk)) for trend in trends],
    }
    return {title: found for title, found in results.items() if found}
