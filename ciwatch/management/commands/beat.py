from typing import Any

from ciwatch import supervisor
from ciwatch.management import base


class Command(base.Command):
    """Wake the workers twice a second. Run one."""

    needs_database = False

    def handle(self, **_options: Any) -> None:
        from ciwatch.celery import app  # which makes the broker's folder

        supervisor.die_with_supervisor()
        app.start(["--quiet", "beat"])
