from typing import Any

from django.core.management.base import CommandParser

from ciwatch.management import base
from ciwatch.models import COMMAND_LINE
from ciwatch.operations.repositories import remove_now, set_paused, stop_following_owner
from ciwatch.terminal import print_table, say
from dashboards.kit import words
from ingest.errors import UserError
from ingest.models import Repository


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
                if left_to_do := set_paused(base.stored_repository(name), action == "pause", COMMAND_LINE):
                    say(left_to_do)
        _print_repositories()


def _print_repositories() -> None:
    rows = []
    for repository in Repository.objects.all():
        state = "paused" if repository.paused else (repository.error or "followed")
        rows.append((repository.full_name, state, words.day(repository.since), repository.logs))
    print_table(["Repository", "State", "Since", "Logs"], rows)


def _remove(name: str) -> None:
    if name.endswith("/*"):
        stop_following_owner(name, COMMAND_LINE)
    else:
        remove_now(base.stored_repository(name), COMMAND_LINE)
        say(f"Removed {name}.")
