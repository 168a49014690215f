import os
import shutil
import threading
import time
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser
from django.db.models import Q
from django.utils import timezone

from ciwatch import database, supervisor
from ciwatch.demo import story
from ciwatch.demo.projects.rlhf_lab import WANDB_SETTINGS
from ciwatch.demo.server import SimulatedGitHub
from ciwatch.demo.stage import DAYS
from ciwatch.demo.wandb_server import SimulatedWandb
from ciwatch.management import base
from ciwatch.terminal import say
from ingest import settings_file
from ingest.work.queue import pending
from ingest.work.types import Lane, Priority

FIRST_WINDOW = "12d"


def _start_afresh() -> None:
    folder = Path(settings.CIWATCH_HOME)
    shutil.rmtree(folder / "raw", ignore_errors=True)
    for path in folder.glob("ciwatch.sqlite3*"):
        path.unlink()
    settings_file.path().write_text(story.SETTINGS + WANDB_SETTINGS)
    database.migrate()


def _pull_the_rest() -> None:
    """Logs wait for all runs, so a short window is pulled and judged first, and the pages fill soon."""
    fills_pages = Q(priority__gte=Lane.HISTORY.first) | Q(priority__lte=Priority.CONCLUSION)
    while pending().filter(fills_pages).exists():
        time.sleep(0.3)
    base.follow_all([], since=f"{DAYS}d", logs=None)


class Command(base.Command):
    """Look around seven simulated repositories. Needs no token and no network.

    A simulated GitHub starts on loopback with 60 days of history, and is pulled
    like the real one. The data is kept in a folder of its own, and is made anew
    each time. No alert leaves the machine.
    """

    needs_database = False
    needs_config = False

    def add_arguments(self, parser: CommandParser) -> None:
        base.add_address(parser, host=False)

    def handle(self, port: int, **_options: Any) -> None:
        database.check_home()
        with supervisor.only_one():
            supervisor.check_port("127.0.0.1", port)
            _start_afresh()
            world = story.tell(timezone.now()).world
            with SimulatedGitHub(world) as github, SimulatedWandb(world.training_runs) as wandb:
                os.environ.update(WANDB_BASE_URL=wandb.url, WANDB_API_KEY=wandb.key)
                os.environ["GITHUB_API_URL"] = github.url
                names = [repository.full_name for repository in world.repositories]
                base.follow_all(names, since=FIRST_WINDOW, logs=None)
                threading.Thread(target=_pull_the_rest, daemon=True).start()
                say("Everything in the demo is simulated.")
                supervisor.supervise("127.0.0.1", port)
