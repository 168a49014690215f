from typing import Any

from django.core.management.base import CommandParser
from django.utils import timezone

from ciwatch.management import base
from ciwatch.management.catch_up import catch_up
from ciwatch.terminal import say
from dashboards.kit import words
from dashboards.training.status import left_unread
from ingest.errors import UserError
from ingest.github.following import enqueue_names
from ingest.models import Job, Repository, Run


class Command(base.Command):
    """Pull what is new, analyse it, send the alerts that are due, and exit.

    ciwatch sync iree-org/iree --since 14d --logs failed

    It waits out rate limits, and can be stopped at any moment or run beside `up`.
    Runs that are still going are left for next time. The exit code is 0 when
    nothing is owed.
    """

    def add_arguments(self, parser: CommandParser) -> None:
        base.add_repositories(parser)

    def handle(self, repositories: list[str], since: str, logs: str, **_options: Any) -> None:
        started = timezone.now()
        base.follow_all(repositories, since, logs)
        if not Repository.objects.exists():
            raise UserError("There is no repository yet; name one, as in `ciwatch sync OWNER/REPO`.")
        enqueue_names(checked_before=started)
        catch_up()
        if unread := left_unread():
            raise UserError(f"{unread} The next sync goes on from here.")
        say(f"Up to date: {words.count(Run.objects.count(), 'run')} and {words.count(Job.objects.count(), 'job')}.")
