from typing import Any

from django.core.management.base import CommandParser

from ciwatch.management import base
from ciwatch.operations.retention import remove
from ciwatch.terminal import print_table, say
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
        for name in repositories:
            if action == "remove":
                _remove(name)
            elif action in ("pause", "resume"):
                Repository.objects.filter(pk=base.stored_repository(name).pk).update(paused=action == "pause")
        rows = [
            (each.full_name, "paused" if each.paused else each.error or "followed", words.day(each.since), each.logs)
            for each in Repository.objects.all()
        ]
        print_table(["Repository", "State", "Since", "Logs"], rows)


def _remove(name: str) -> None:
    if name.lower() in map(str.lower, config.REPOSITORIES.get()):
        raise UserError(f"{name} would come back; take it out of `repositories` in ciwatch.toml first.")
    if name.endswith("/*"):
        FollowedName.objects.filter(name=name.lower()).delete()
        return
    repository = base.stored_repository(name)
    if FollowedName.objects.filter(name=(everything := f"{name.lower().partition('/')[0]}/*")).exists():
        raise UserError(f"{name} would come back with {everything}; pause it, or remove {everything} first.")
    FollowedName.objects.filter(name=name.lower()).delete()
    remove(repository)
    say(f"Removed {name}.")
