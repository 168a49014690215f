from typing import Any

from ciwatch import celery, supervisor
from ciwatch.management import base


class Command(base.Command):
    """Wake the workers twice a second. Run one."""

    needs_database = False

    def handle(self, **_options: Any) -> None:
        supervisor.die_with_supervisor()
        celery.QUEUE_FOLDER.mkdir(exist_ok=True)
        celery.app.start(["--quiet", "beat"])
