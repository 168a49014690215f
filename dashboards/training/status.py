"""What Status and `doctor` say of Weights & Biases."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ingest.models import Launch, Repository, TrainingRun, WandbProject
from ingest.parsers.patterns import Pattern
from ingest.wandb.config import WANDB, allowed_for, known_hosts

RECENT_LAUNCHES = 50
MIN_JOBS = 3  # so that one log cannot talk its way on to the page
_PLAIN_PATH = Pattern(r"[\w.-]+/[\w.-]+")  # it is offered for pasting


class ProjectStatus(NamedTuple):
    repository: Repository
    path: str
    stored: WandbProject | None
    on_default: int
    on_pull_requests: int


class Suggestion(NamedTuple):
    repository: Repository
    path: str


def projects(repositories: Iterable[Repository]) -> list[ProjectStatus]:
    statuses = []
    for repository in repositories:
        for path in allowed_for(repository):
            stored = WandbProject.objects.filter(repository=repository, path=path).first()
            runs = TrainingRun.objects.filter(project_id=stored.pk if stored else 0)
            on_default = runs.filter(on_default=True).count()
            on_pull_requests = runs.filter(pull_request__isnull=False).count()
            statuses.append(ProjectStatus(repository, path, stored, on_default, on_pull_requests))
    return statuses


def unmatched_entries() -> list[str]:
    repositories = list(Repository.objects.all()) if WANDB.get() else []
    return [
        f"The [[wandb]] entry for {settings.project} fits no repository here; name one in its `repositories`."
        for settings in WANDB.get()
        if not any(map(settings.covers, repositories))
    ]


def suggestions(repositories: Iterable[Repository]) -> list[Suggestion]:
    """Projects that the default branch's logs often link to, and that are not allowed."""
    hosts = known_hosts()
    found = []
    for repository in repositories:
        launches = Launch.objects.filter(repository=repository, job__run__on_default=True).order_by("-ended_at")
        jobs: Counter[str] = Counter()
        for mentions in launches.values_list("mentions", flat=True)[:RECENT_LAUNCHES]:
            jobs.update({link.project for link in mentions.links if link.host in hosts})

        often = {path for path, count in jobs.items() if count >= MIN_JOBS and _PLAIN_PATH.fullmatch(path)}
        found += [Suggestion(repository, path) for path in sorted(often - allowed_for(repository).keys())]
    return found
