"""Pausing and removing repositories, and trying the token on one, for Settings and the commands alike."""

from functools import partial

from django.db import transaction

from ciwatch.models import SettingChange
from ciwatch.operations import retention
from dashboards.bisection.leftovers import wind_up
from ingest import config
from ingest.errors import UserError
from ingest.github import following
from ingest.github.permissions import OPTIONAL, Feature, is_permitted
from ingest.models import FollowedName, Repository, Work
from ingest.work.keys import RepositoryKey
from ingest.work.kinds import VERY_LONG
from ingest.work.queue import enqueue
from ingest.work.types import Piece, Priority, Stage, Task, WorkKind

REMOVE = WorkKind(
    "remove-repository", "Remove a repository", RepositoryKey, Stage.ANALYSE, Priority.URGENT, VERY_LONG, slow=True
)


def missing_permissions(repository: Repository) -> list[str]:
    """What each optional one costs, in words. It asks GitHub, and raises if Actions cannot be read."""
    following.patiently(partial(following.check_readable, repository.full_name))
    missing = []
    for feature in Feature:
        if following.patiently(partial(is_permitted, repository, feature)) is False:
            missing.append(OPTIONAL[feature])
    return missing


def set_paused(repository: Repository, paused: bool, author: str) -> str:
    """Returns what is still to be done, if anything."""
    check_not_being_removed(repository)
    if repository.paused != paused:
        repository.paused = paused
        repository.save(update_fields=["paused"])
        SettingChange.record(author, f"{'Paused' if paused else 'Resumed'} {repository.full_name}")
    if paused and wind_up(repository):
        return "A bisection's run or branch could not be seen to yet; a worker, or `sync`, will."
    return ""


def is_in_file(name: str) -> bool:
    return name.lower() in map(str.lower, config.REPOSITORIES.get())


def _check_not_in_file(name: str) -> None:
    if is_in_file(name):
        raise UserError(f"{name} would come back; take it out of `repositories` in ciwatch.toml first.")


def stop_following_owner(name: str, author: str) -> None:
    """`name` is OWNER/*. The repositories that it has brought stay."""
    _check_not_in_file(name)
    deleted, _by_model = FollowedName.objects.filter(name=name.lower()).delete()
    if deleted:
        SettingChange.record(author, f"Stopped adding the new repositories of {name}")


def _begin_removal(repository: Repository, author: str) -> None:
    name = repository.full_name
    _check_not_in_file(name)
    everything = f"{repository.owner.lower()}/*"
    if FollowedName.objects.filter(name=everything).exists():
        raise UserError(f"{name} would come back with {everything}; pause it, or remove {everything} first.")

    FollowedName.objects.filter(name=name.lower()).delete()
    Repository.objects.filter(pk=repository.pk).update(paused=True)
    SettingChange.record(author, f"Removed {name}, with all that was stored of it")


def remove_now(repository: Repository, author: str) -> None:
    _begin_removal(repository, author)
    retention.remove(repository)


@transaction.atomic
def remove_soon(repository: Repository, author: str) -> None:
    """A large one takes minutes, for which no page can wait."""
    check_not_being_removed(repository)
    _begin_removal(repository, author)
    enqueue(REMOVE, Piece(RepositoryKey(repository.pk)))  # not the repository's own work, which waits while paused


def finish_removal(task: Task[RepositoryKey]) -> None:
    if repository := Repository.objects.filter(pk=task.key.repository_id, paused=True).first():
        retention.remove(repository)


def ids_being_removed() -> set[int]:
    keys = Work.objects.filter(kind=REMOVE.name, done=False).values_list("key", flat=True)
    return {RepositoryKey.parse(key).repository_id for key in keys}


def check_not_being_removed(repository: Repository) -> None:
    if repository.pk in ids_being_removed():
        raise UserError(f"{repository.full_name} is being removed; add it again when it has gone.")
