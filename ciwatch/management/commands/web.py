import os
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.core.management.base import CommandParser
from django.core.wsgi import get_wsgi_application
from django.db import connections
from django.urls import get_resolver
from gunicorn.app.base import BaseApplication

from ciwatch import supervisor
from ciwatch.access import served
from ciwatch.access.addresses import host_and_port, is_loopback, url_of
from ciwatch.access.views import first_administrator
from ciwatch.management import base
from ciwatch.terminal import say

THREADS = 4


class Server(BaseApplication):
    def __init__(self, **options: object) -> None:
        self.options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> WSGIHandler:
        get_resolver().check()  # imports the views once, before the fork
        return get_wsgi_application()


class Command(base.Command):
    """Serve the pages and the API. Run any number, beside `worker` and one `beat`."""

    def add_arguments(self, parser: CommandParser) -> None:
        base.add_address(parser)
        parser.add_argument(
            "--processes", type=base.positive, default=2, help=f"default 2, each with {THREADS} threads"
        )

    def handle(self, host: str, port: int, processes: int, **_options: Any) -> None:
        supervised = supervisor.die_with_supervisor()
        supervisor.check_port(host, port)
        if not is_loopback(host):
            settings.LOGIN_REQUIRED = True
        if not os.environ.get("CIWATCH_URL"):
            settings.CIWATCH_URL = url_of(host, port)
            settings.ALLOWED_HOSTS.append(urlsplit(settings.CIWATCH_URL).hostname or "")
        served.record(settings.CIWATCH_HOME, port, settings.CIWATCH_URL)
        if not supervised:
            say(f"ciwatch is at {settings.CIWATCH_URL}/")
            if settings.LOGIN_REQUIRED and first_administrator():
                say("Nobody has signed in yet. `ciwatch user link admin` prints a one-time link.")

        connections.close_all()  # or the forked processes would share them
        server = Server(
            bind=host_and_port(host, port),
            workers=processes,
            threads=THREADS,
            preload_app=True,
            loglevel="warning",
            timeout=120,
            graceful_timeout=5,
            control_socket_disable=True,
        )
        server.run()
