"""Runners as GitHub lists them. An organisation's are listed for each of its repositories, whichever they work for."""

from collections.abc import Collection, Iterable
from datetime import timedelta

import msgspec
from django.conf import settings
from django.utils import timezone

from dashboards.kit import words
from dashboards.kit.languages import Text
from dashboards.kit.scope import Scope
from dashboards.queue.models import RunnerDay
from ingest.models import Job, Repository
from ingest.models.base import batches
from ingest.pools.labels import CHARACTER, NUMBER

SERVED_WITHIN = timedelta(days=14)
NAMED_RUNNERS = 3
_STATES = ("offline", "busy")  # in the order in which they are shown, before any other


class ListedRunner(msgspec.Struct):
    """One of Repository.runners."""

    name: str
    status: str = ""
    busy: bool = False
    labels: list[str] = []  # empty if they are not known

    @property
    def state(self) -> str:
        return "busy" if self.busy and self.status != "offline" else self.status


def runners_of(repository: Repository) -> list[ListedRunner]:
    return msgspec.convert(repository.runners or [], list[ListedRunner])


def runners_in(scope: Scope) -> list[ListedRunner]:
    """Those that the reader may see, each once, the offline ones first."""
    by_name = {}
    for repository in scope.repositories.values():
        for runner in runners_of(repository):
            by_name[runner.name] = runner

    names = by_name.keys() if scope.sees_everything else _that_served(by_name.keys(), scope.visible.keys())
    return sorted((by_name[name] for name in names), key=_most_pressing_first)


def _most_pressing_first(runner: ListedRunner) -> tuple[int, str]:
    return _STATES.index(runner.state) if runner.state in _STATES else len(_STATES), runner.name


def _that_served(names: Iterable[str], repository_ids: Collection[int]) -> set[str]:
    served: set[str] = set()
    for batch in batches(list(names)):
        days = RunnerDay.objects.filter(runner__in=batch, repository_id__in=repository_ids)
        served.update(days.values_list("runner", flat=True).distinct())
    return served


def _labels_of(raw_name: str) -> set[str] | None:
    """None for a runner group, and for labels that are made up for each run."""
    if not raw_name or raw_name.startswith("group:") or NUMBER in raw_name or CHARACTER in raw_name:
        return None
    return set(raw_name.split(","))


def has_labels_for(runner: ListedRunner, raw_names: Iterable[str]) -> bool:
    """A runner takes any job whose labels are all among its own."""
    return any(labels <= set(runner.labels) for labels in map(_labels_of, raw_names) if labels)


def remarks_on(repository: Repository, raw_names: Collection[str]) -> list[Text]:
    """What the list of runners says of why nothing takes these pools' jobs."""
    runners = runners_of(repository)
    if not runners:
        return []

    took_jobs = _lately_took_jobs(repository, raw_names)
    labels_are_plain = all(map(_labels_of, raw_names))
    able = []
    relabelled = []
    for runner in runners:
        if has_labels_for(runner, raw_names):
            able.append(runner)
        elif runner.name in took_jobs and runner.labels and labels_are_plain:
            relabelled.append(runner)
        elif runner.name in took_jobs:  # labels cannot tell, so its jobs do
            able.append(runner)

    if offline := [runner for runner in able if runner.status == "offline"]:
        named = _named(repository, offline)
        return [Text(f"Offline: {named.en}.", f"已离线：{named.zh}。")]
    # That none fits proves nothing by itself: autoscaled runners are not listed while there are none.
    if relabelled and not able:
        named = _named(repository, relabelled)
        return [
            Text(
                f"No listed runner has its labels any more. They were taken off {named.en}.",
                f"已注册的运行器都不再带有该资源池的标签。被移除标签的有：{named.zh}。",
            )
        ]
    return []


def _lately_took_jobs(repository: Repository, raw_names: Collection[str]) -> set[str]:
    since = timezone.now() - SERVED_WITHIN
    jobs = Job.objects.filter(repository=repository, pool__in=raw_names, created_at__gte=since)
    return set(jobs.values_list("runner", flat=True).distinct())


def _named(repository: Repository, runners: Collection[ListedRunner]) -> Text:
    """Where anyone can read the finding, runners that never worked for its repository are only counted."""
    names = {runner.name for runner in runners}
    is_public = settings.PUBLIC_READING and not repository.private
    shown = _that_served(names, [repository.pk]) if is_public else names
    if not shown:
        return Text(words.count(len(names), "runner"), f"{len(names):,} 个运行器")

    first = sorted(shown)[:NAMED_RUNNERS]
    more = len(names) - len(first)
    if not more:
        return Text(", ".join(first), "、".join(first))
    return Text(f"{', '.join(first)} and {more:,} more", f"{'、'.join(first)} 等 {len(names):,} 个运行器")
