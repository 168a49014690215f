"""Single pushes: the slowest of a window, and those of one pull request."""

from collections.abc import Mapping, Sequence

from django.db.models import Q, QuerySet

from dashboards.turnaround.grouping import RETRIED_WITHIN
from dashboards.turnaround.light import Limit, light_limits
from dashboards.turnaround.models import TimedPush
from dashboards.turnaround.shapes import Parts, PushRow
from dashboards.turnaround.terms import Split, State
from ingest.models import PullRequest, Repository, Run, Workflow
from ingest.models.base import batches

SLOWEST_FIRST = ("-rank_s", "-at", "pk")
MAX_NUMBER_DIGITS = 9  # more would overflow the column


def in_state(state: str, limits: Mapping[int, Limit]) -> Q:
    is_light = Q(pk__in=[])
    for repository_id, limit in limits.items():
        is_brief = Q(work_s__lt=limit.any_s) | Q(has_skipped=True, work_s__lt=limit.skipping_s)
        is_light |= Q(is_brief, repository_id=repository_id)
    if state == State.LIGHT:
        return Q(is_light, state=State.PASSED)
    if state == State.PASSED:
        return Q(~is_light, state=State.PASSED)
    return Q(state=state)


def holding(word: str) -> Q:
    wanted = Q(branch__icontains=word) | Q(sha__istartswith=word) | Q(run__title__icontains=word)
    number = word.removeprefix("#")
    if number.isdecimal() and len(number) <= MAX_NUMBER_DIGITS:
        wanted |= Q(pull_request=int(number)) | Q(run__pull_request=int(number))
    return wanted


def pushes_with(repository: Repository, runs: Sequence[Run]) -> list[PushRow]:
    """Those that any of the runs belongs to, newest first."""
    if not runs:
        return []

    times = [run.created_at for run in runs]
    days = ((min(times) - RETRIED_WITHIN).date(), max(times).date())
    near: QuerySet[TimedPush] = TimedPush.objects.filter(repository=repository, day__range=days)
    near = near.filter(branch__in={run.branch for run in runs}).order_by("-at", "-pk")
    run_ids = {run.pk for run in runs}
    pushes = [push for push in near if not run_ids.isdisjoint(push.run_ids)]
    return rows_of(pushes, {repository.pk: repository}, light_limits([repository.pk])) if pushes else []


def rows_of(
    pushes: Sequence[TimedPush], repositories: Mapping[int, Repository], limits: Mapping[int, Limit]
) -> list[PushRow]:
    workflows = Workflow.objects.filter(pk__in={push.decided_by_id for push in pushes if push.decided_by_id})
    names = dict(workflows.values_list("id", "name"))
    runs: dict[int, Run] = {}
    for ids in batches([push.pk for push in pushes]):
        runs |= Run.objects.select_related("workflow").only("title", "pull_request", "workflow__name").in_bulk(ids)

    # A fork's runs may be tied to their pull request long after they ended.
    numbers = {push.pk: push.pull_request or runs.get(push.pk, Run()).pull_request for push in pushes}
    titles = {}
    for some in batches(sorted({number for number in numbers.values() if number})):
        pulls = PullRequest.objects.filter(repository_id__in=repositories, number__in=some)
        for repository_id, own_number, title in pulls.values_list("repository_id", "number", "title"):
            titles[repository_id, own_number] = title

    rows = []
    for push in pushes:
        run = runs.get(push.pk)  # it may just have been pruned
        number = numbers[push.pk]
        split = push.green_split or push.failure_split
        row = PushRow(
            repository=repositories[push.repository_id].full_name,
            pr=number,
            title=titles.get((push.repository_id, number or 0)) or (run.own_title if run else ""),
            branch=push.branch,
            sha=push.sha,
            at=push.at,
            state=_shown_state(push, limits[push.repository_id]),
            staged=push.is_staged,
            verdict_s=push.verdict_s,
            green_s=push.green_s,
            failure_s=push.failure_s,
            split=Parts.of(Split(*split)) if split else None,
            workflow=names.get(push.decided_by_id or 0),
            run_id=push.deciding_run_id,
        )
        rows.append(row)
    return rows


def _shown_state(push: TimedPush, limit: Limit) -> State:
    if push.state == State.PASSED and push.work_s < limit.of(push.has_skipped):
        return State.LIGHT
    return State(push.state)
