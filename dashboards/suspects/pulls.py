"""Gathering the commits whose own pull request showed the same trouble."""

from collections.abc import Callable, Sequence, Set
from datetime import datetime, timedelta
from statistics import median
from typing import NamedTuple

from dashboards.suspects.between import LOOK_BACK, Alike
from dashboards.suspects.rules.commits import Range
from dashboards.suspects.rules.terms import Sighting
from dashboards.suspects.symptoms import Break
from ingest.models import Job, Measurement, PullRequest, Run
from ingest.parsers.diffs import History

ALREADY_AROUND = timedelta(days=2)  # if it was seen elsewhere so shortly before, the pull request only caught it
CLOSES_WITHIN = timedelta(minutes=5)  # of the push that merges it
MAX_PULLS = 20
MAX_POINTS = 500
LEVEL_POINTS = 5  # on each side of a benchmark's change
MACHINE_POINTS = 30  # before it, among which each machine's are looked for
OF_THE_STEP = 0.7  # how far a pull request's result must have moved toward the worse level


class _Seen(NamedTuple):
    at: datetime
    pull: int | None  # None on the default branch
    job: Job | None = None
    was_last: bool = True


def sightings_of(
    found: Break,
    commits: Range,
    alike: Sequence[Alike],
    cleared: Set[str],
    commits_of: Callable[[int], History | None],
) -> dict[str, Sighting]:
    """By commit. `commits_of` gives a pull request's own, which is how one that was rebased is found."""
    if not (found.before and found.after):
        return {}

    seen = _regressions(found, found.after) if found.series_id else _failures(alike)
    seen = [each for each in seen if each.at <= found.after.created_at]
    sightings: dict[str, Sighting] = {}
    for number in list(dict.fromkeys(each.pull for each in reversed(seen) if each.pull))[:MAX_PULLS]:
        own = [each for each in seen if each.pull == number]
        if _was_around(own[0], seen, found.before):
            continue
        last = own[-1]
        was_last = last.was_last and not (last.job and _passed_later(last.job))
        shas = _commits_of_pull(number, last, commits, found.after, commits_of)
        is_before_range = not _may_include(own[0], commits, found.before) - cleared
        was_alone = _was_alone(own[0], seen, [commits.lineages[sha].landed_at for sha in shas])
        sightings |= dict.fromkeys(shas, Sighting(number, is_before_range, was_last, was_alone))
    return sightings


def _failures(alike: Sequence[Alike]) -> list[_Seen]:
    jobs = [each.job for each in alike if each.job.run.on_default or each.job.run.pull_request]
    return [_Seen(job.created_at, None if job.run.on_default else job.run.pull_request, job) for job in jobs]


def _regressions(found: Break, after: Run) -> list[_Seen]:
    points = Measurement.objects.filter(series_id=found.series_id or 0, value__isnull=False)
    first = points.filter(on_default=True, run_id=after.pk).order_by("at").first()
    if not first:
        return []

    of_branch = points.filter(on_default=True)
    old = list(of_branch.filter(at__lt=first.at).order_by("-at")[:MACHINE_POINTS])
    new = list(of_branch.filter(at__gte=first.at).order_by("at")[:LEVEL_POINTS])
    step = median(_move(point, old) for point in new) if old else 0
    if not step:
        return []

    of_pulls = points.filter(on_default=False, pull_request__isnull=False, at__range=(first.at - LOOK_BACK, first.at))
    measured = list(of_pulls.order_by("-at", "pull_request")[:MAX_POINTS])[::-1]
    last = {point.pull_request: point for point in measured}
    return [
        _Seen(point.at, point.pull_request, was_last=last[point.pull_request] is point)
        for point in measured
        if _move(point, old) / step >= OF_THE_STEP
    ]


def _move(point: Measurement, old: Sequence[Measurement]) -> float:
    """From the old level on its own machine, where that is known, so that a slow one accuses nobody."""
    same_runner = [each for each in old if point.runner and each.runner == point.runner]
    same_model = [each for each in old if point.processor and each.processor == point.processor]
    alike = (same_runner or same_model or old)[:LEVEL_POINTS]
    return (point.value or 0) - median(each.value or 0 for each in alike)


def _was_around(first: _Seen, seen: Sequence[_Seen], before: Run) -> bool:
    """On the base, or on other pull requests."""
    since = min(first.at - ALREADY_AROUND, before.created_at)
    earlier = [each for each in seen if each.pull != first.pull and since <= each.at <= first.at]
    # If the branch has passed since, what it had before is mended.
    return any(each.pull or not each.at < before.created_at < first.at for each in earlier)


def _passed_later(job: Job) -> bool:
    runs = Run.objects.filter(repository_id=job.repository_id, pull_request=job.run.pull_request)
    later = Job.objects.filter(run__in=runs.filter(workflow_id=job.run.workflow_id), created_at__gt=job.created_at)
    ran_as_much = later.filter(tests_run__gte=job.tests_run) if job.tests_run else later
    return ran_as_much.filter(name=job.name, conclusion="success", is_copy=False).exists()


def _was_alone(first: _Seen, seen: Sequence[_Seen], landed: Sequence[datetime | None]) -> bool:
    """What others catch before a pull request is merged is not that pull request's."""
    merged_at = max(filter(None, landed), default=None)
    others = [each.at for each in seen if each.pull != first.pull and each.at >= first.at]
    return not any(merged_at is None or at < merged_at for at in others)


def _may_include(seen: _Seen, commits: Range, before: Run) -> set[str]:
    """The commits of the range that a pull request's run may have been merged with."""
    if seen.job and seen.job.notes.base_commit:
        return commits.included_in(seen.job.notes.base_commit)
    if seen.at <= before.created_at:
        return set()
    landed = [sha for sha in commits.mainline if (commits.lineages[sha].landed_at or seen.at) <= seen.at]
    return commits.included_in(landed[-1]) if landed else set()


def _commits_of_pull(
    number: int, seen: _Seen, commits: Range, after: Run, commits_of: Callable[[int], History | None]
) -> list[str]:
    if named := [sha for sha, pull in commits.pulls.items() if pull == number]:
        return named

    # A rebase leaves no number in the title.
    loose = [sha for sha in commits.shas if sha not in commits.pulls]
    pull = PullRequest.objects.filter(repository_id=after.repository_id, number=number).first()
    if not loose or (pull and pull.closed_at and pull.closed_at > after.created_at + CLOSES_WITHIN):
        return []

    if history := commits_of(number):
        written = {(each.title, each.written) for each in history.commits}
        return [sha for sha in loose if (commits.lineages[sha].title, commits.lineages[sha].written) in written]

    run = seen.job.run if seen.job else None
    titles = {pull.title if pull else "", run.title if run else ""} - {""}
    same = [sha for sha in loose if commits.commits[sha].title in titles or (run and sha == run.sha)]
    return same if len(same) == 1 else []
