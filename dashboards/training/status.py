"""What Status and `doctor` say of Weights & Biases."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from dashboards.kit import words
from ingest.models import Launch, Repository, TrainingRun, WandbProject
from ingest.models.training import TrainingState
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
    links_elsewhere: int  # jobs, told once for a repository


class Suggestion(NamedTuple):
    repository: Repository
    path: str


def projects(repositories: Iterable[Repository]) -> list[ProjectStatus]:
    statuses = []
    for repository in repositories:
        for place, path in enumerate(allowed_for(repository)):
            stored = WandbProject.objects.filter(repository=repository, path=path).first()
            runs = TrainingRun.objects.filter(project_id=stored.pk if stored else 0)
            on_default = runs.filter(on_default=True).count()
            on_pull_requests = runs.filter(pull_request__isnull=False).count()
            elsewhere = 0 if place else links_elsewhere(repository)
            statuses.append(ProjectStatus(repository, path, stored, on_default, on_pull_requests, elsewhere))
    return statuses


def left_unread() -> str:
    """What a `sync` that has nothing more to wait for has not read, and why."""
    for project in WandbProject.objects.filter(repository__paused=False).select_related("repository").order_by("path"):
        if project.path not in allowed_for(project.repository):
            continue
        if project.error:
            return f"W&B project {project.path} was not read to its end. {project.error}"
        states = (TrainingState.UNREAD, TrainingState.UNREADABLE)
        unread = project.runs.filter(next_fetch_at__isnull=False, state__in=states).order_by("-problem")
        if first := unread.first():
            count = words.count(unread.count(), "run")
            return f"{count} of W&B project {project.path} could not be read yet. {first.problem}".strip()
    return ""


def links_elsewhere(repository: Repository, run_ids: Collection[int] | None = None) -> int:
    """How many jobs, of these runs or else of the newest, link to a project that is not allowed beside one that is."""
    allowed = allowed_for(repository)
    if not allowed:
        return 0
    launches = Launch.objects.filter(repository=repository).order_by("-ended_at")
    if run_ids is not None:
        launches = launches.filter(job__run__in=run_ids)
    hosts = known_hosts()
    found = launches.values_list("mentions", flat=True)[:RECENT_LAUNCHES]
    return sum(any(link.host in hosts and link.project not in allowed for link in each.links) for each in found)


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
