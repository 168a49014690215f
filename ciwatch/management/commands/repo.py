from typing import Any

from django.core.management.base import CommandParser

from ciwatch.management import base
from ciwatch.operations.retention import remove
from ciwatch.terminal import print_table, say
from dashboards.bisection.leftovers import wind_up
from dashboards.kit import words
from ingest import config
from ingest.errors import UserError
from ingest.models import FollowedName, Repository


class Command(base.Command):
    """List, add, pause, resume or remove repositories. Running workers notice within seconds.

    ciwatch repo add huggingface/trl 'deepspeedai/*'
    ciwatch repo pause huggingface/trl

    A paused repository keeps its pages, and is neither pulled nor alerted on.
    Removing one deletes all that is stored of it. Removing OWNER/* only stops
    new repositories from being added.
    """

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", nargs="?", default="list", choices=("list", "add", "pause", "resume", "remove"))
        base.add_repositories(parser)

    def handle(self, action: str, repositories: list[str], since: str, logs: str, **_options: Any) -> None:
        if action != "list" and not repositories:
            raise UserError(f"Name a repository, as in `ciwatch repo {action} OWNER/REPO`.")

        if action == "add":
            base.follow_all(repositories, since, logs)
        elif action == "remove":
            for name in repositories:
                _remove(name)
        elif action in ("pause", "resume"):
            for name in repositories:
                repository = base.stored_repository(name)
                repository.paused = action == "pause"
                repository.save(update_fields=["paused"])
                if repository.paused and wind_up(repository):
                    say("A bisection's run or branch could not be seen to yet; a worker, or `sync`, will.")
        _print_repositories()


def _print_repositories() -> None:
    rows = []
    for repository in Repository.objects.all():
        state = "paused" if repository.paused else (repository.error or "followed")
        rows.append((repository.full_name, state, words.day(repository.since), repository.logs))
    print_table(["Repository", "State", "Since", "Logs"], rows)


def _remove(name: str) -> None:
    if name.lower() in map(str.lower, config.REPOSITORIES.get()):
        raise UserError(f"{name} would come back; take it out of `repositories` in ciwatch.toml first.")
    if name.endswith("/*"):
        FollowedName.objects.filter(name=name.lower()).delete()
        return

    repository = base.stored_repository(name)
    owner = name.lower().partition("/")[0]
    everything = f"{owner}/*"
    if FollowedName.objects.filter(name=everything).exists():
        raise UserError(f"{name} would come back with {everything}; pause it, or remove {everything} first.")
    FollowedName.objects.filter(name=name.lower()).delete()
    remove(repository)
    say(f"Removed {name}.")
