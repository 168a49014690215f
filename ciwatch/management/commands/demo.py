import threading
import time
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser
from django.db.models import Q

from ciwatch import database, supervisor
from ciwatch.access.addresses import url_of
from ciwatch.demo import services
from ciwatch.demo.folder import Demo, open_demo
from ciwatch.demo.overdue import do_what_is_overdue
from ciwatch.demo.record import Pulled
from ciwatch.demo.stage import DAYS
from ciwatch.management import base
from ciwatch.terminal import say
from ingest import settings_file
from ingest.work.queue import pending
from ingest.work.types import Lane, Priority

HOST = "127.0.0.1"
FIRST_WINDOW_DAYS = 12


def _follow(demo: Demo) -> None:
    if demo.record.pulled != Pulled.NOTHING:
        base.follow_all([], since=None, logs=None)  # those that are stored, as `up` does
        do_what_is_overdue()
        return

    names = [repository.full_name for repository in demo.stage.world.repositories]
    base.follow_all(names, since=f"{demo.stage.time(DAYS - FIRST_WINDOW_DAYS):%F}", logs=None)
    with demo.record.changing():
        demo.record.pulled = Pulled.FIRST_WINDOW


def _pull_the_rest(demo: Demo) -> None:
    """Logs wait for all runs, so a short window is pulled and judged first, and the pages fill soon."""
    fills_pages = Q(priority__gte=Lane.HISTORY.first) | Q(priority__lte=Priority.CONCLUSION)
    while pending().filter(fills_pages).exists():
        time.sleep(0.3)
    base.follow_all([], since=f"{demo.stage.time(0):%F}", logs=None)
    with demo.record.changing():
        demo.record.pulled = Pulled.ALL


class Command(base.Command):
    """Look around seven simulated repositories. Needs no token and no network.

    A simulated GitHub starts on loopback with 60 days of history, and is pulled
    like the real one. The data is kept in a folder of its own, and your own
    token, database and channels are not used.

    What you do in it is kept for the next start, for 90 days. The simulated
    projects go on meanwhile, and their new runs are then pulled.
    """

    needs_database = False
    needs_config = False  # --reset must get past a mistake in it

    def add_arguments(self, parser: CommandParser) -> None:
        base.add_address(parser, host=False)
        parser.add_argument("--reset", action="store_true", help="forget the demo's data and settings, and start anew")

    def handle(self, port: int, reset: bool, **_options: Any) -> None:
        database.check_home()
        with supervisor.only_one():
            supervisor.check_port(HOST, port)
            settings.CIWATCH_URL = url_of(HOST, port)
            demo = open_demo(reset)
            say(f"{demo.opening} Everything in it is simulated.")
            say("What you do is kept when it stops; `ciwatch demo --reset` starts anew.")
            say(f"Its settings are at {settings.CIWATCH_URL}/settings and in {settings_file.path()}")

            with services.serving(demo.stage.world, demo.record):
                _follow(demo)
                if demo.record.pulled != Pulled.ALL:
                    threading.Thread(target=_pull_the_rest, args=[demo], daemon=True).start()
                supervisor.supervise(HOST, port)
