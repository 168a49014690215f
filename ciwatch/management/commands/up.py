import os
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from ciwatch import supervisor
from ciwatch.access.addresses import is_loopback, url_of
from ciwatch.access.views import first_administrator, one_time_link
from ciwatch.management import base
from ciwatch.terminal import say
from ingest.errors import UserError
from ingest.github import client
from ingest.models import Repository


def _say_if_token_is_missing() -> None:
    """The pages are served all the same, since one can be entered there."""
    try:
        client.check_credentials()
    except UserError as error:
        say(str(error))


class Command(base.Command):
    """Pull repositories and serve their dashboards until Ctrl-C.

    GITHUB_TOKEN=... ciwatch up huggingface/trl

    This runs the web server, a worker and the scheduler. Pages fill while you
    watch, newest runs first. Later, `ciwatch up` alone carries on where it stopped.
    With nothing set, the browser leads through token, repository and channel.
    """

    def add_arguments(self, parser: CommandParser) -> None:
        base.add_repositories(parser)
        base.add_address(parser)

    def handle(self, repositories: list[str], since: str, logs: str, host: str, port: int, **_options: Any) -> None:
        with supervisor.only_one():
            supervisor.check_port(host, port)
            base.follow_all(repositories, since, logs, offline_is_fine=True)
            if Repository.objects.filter(paused=False).exists():
                _say_if_token_is_missing()

            if not os.environ.get("CIWATCH_URL"):
                settings.CIWATCH_URL = url_of(host, port)
            needs_login = settings.LOGIN_REQUIRED or not is_loopback(host)
            if needs_login and (administrator := first_administrator()):
                say(f"Choose the password of `admin` with this one-time link: {one_time_link(administrator)}")
            supervisor.supervise(host, port)
