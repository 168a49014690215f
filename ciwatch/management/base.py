"""What the commands share."""

import os
from argparse import ArgumentTypeError, RawDescriptionHelpFormatter
from collections.abc import Sequence
from functools import partial
from inspect import cleandoc
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandParser
from django.db import InterfaceError, OperationalError
from django.utils import timezone

from ciwatch import database, supervisor
from ciwatch.access import served
from ciwatch.models import COMMAND_LINE, SettingChange
from ciwatch.terminal import say
from dashboards.kit.scope import DEFAULT_WINDOW, is_all_time, parse_reach
from dashboards.reruns import policy
from ingest import config, mending, settings_file, settings_watch
from ingest.errors import Unavailable, UserError
from ingest.github import client, following
from ingest.models import LogMode, Repository


class Command(BaseCommand):
    """A subclass's docstring is its --help."""

    requires_system_checks = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color")
    }
    needs_database = True
    needs_config = True

    def create_parser(self, prog_name: str, subcommand: str, **options: Any) -> CommandParser:
        self.help = cleandoc(self.__doc__ or "")
        return super().create_parser(prog_name, subcommand, formatter_class=RawDescriptionHelpFormatter, **options)

    def execute(self, *arguments: Any, **options: Any) -> Any:
        # A process that `up` restarts must come back, on the last good settings if need be.
        if self.needs_config and supervisor.SUPERVISED not in os.environ:
            settings_file.check()
        if self.needs_database:
            database.migrate()
            _link_to_what_is_served()
        try:
            return super().execute(*arguments, **options)
        except (OperationalError, InterfaceError) as error:
            raise database.explained(error) from None


def _link_to_what_is_served() -> None:
    if not os.environ.get("CIWATCH_URL", "").strip():
        settings.CIWATCH_URL = served.url(settings.CIWATCH_HOME) or settings.CIWATCH_URL


def _port(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 65536):
        raise ArgumentTypeError("give a number from 1 to 65535")
    return int(text)


def positive(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 2**63):
        raise ArgumentTypeError("give a whole number above 0")
    return int(text)


def add_address(parser: CommandParser, host: bool = True) -> None:
    parser.add_argument("--port", type=_port, default=8000, help="default 8000")
    if host:
        parser.add_argument(
            "--host", default="127.0.0.1", help="the address to listen on; any but loopback needs a login"
        )


def add_repositories(parser: CommandParser) -> None:
    parser.add_argument("repositories", nargs="*", metavar="OWNER/REPO", help="remembered; OWNER/* follows all of them")
    parser.add_argument("--since", help="how far back to pull: days, as in 30d (the default), or a date")
    parser.add_argument(
        "--logs", choices=LogMode.values, help="which logs to pull (default all); none also skips artifacts"
    )


def read_up_to(path: Path, size: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise UserError(f"{path} cannot be opened ({error.strerror}); check the path.") from None


def stored_repository(name: str) -> Repository:
    repository = Repository.objects.filter(full_name__iexact=name).first()
    if not repository:
        raise UserError(f"{name} is not among the repositories here; see `ciwatch repo list`.")
    return repository


def follow_all(names: Sequence[str], since: str | None, logs: str | None, offline_is_fine: bool = False) -> None:
    """--since and --logs apply to the repositories named, or to all if none is."""
    if since and is_all_time(since):
        raise UserError(
            "--since all is for reading what is stored. Pulling every run could use up GitHub's rate limit for days; "
            "say how far back to go, as in --since 90d or --since 2026-01-31."
        )
    start = parse_reach(since or DEFAULT_WINDOW)
    try:
        named = [config.repository_name(name) for name in names]
    except ValueError as error:
        raise UserError(f"{error}.") from None
    began = timezone.now()
    settings_watch.notice_changes()  # before the poll, so that what it brings counts as news
    mending.notice_start()

    known = {name.lower() for name in Repository.objects.values_list("full_name", flat=True)}
    newly_configured = [name for name in config.REPOSITORIES.get() if name.lower() not in known]
    for name in dict.fromkeys([*named, *newly_configured]):
        follow = partial(following.follow_name, name, start, logs, extend=bool(since))
        try:
            if problem := following.patiently(follow, notice=say):
                say(problem)
        except Unavailable as error:
            if isinstance(error, client.Rejected) or not (offline_is_fine and name.lower() in known):
                raise
            say(str(error))
    for name in Repository.objects.filter(added_at__gte=began).values_list("full_name", flat=True):
        if name.lower() not in known:
            SettingChange.record(COMMAND_LINE, f"Added {name}")

    logs_of_all = None if named else logs
    extend_all = bool(since) and not named
    for repository in Repository.objects.filter(paused=False):
        following.follow(repository, start, logs_of_all, extend=extend_all)
    policy.switch_as_set(since=began)  # a worker would come to it only after the first polls
