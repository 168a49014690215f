"""Celery wakes the workers. What they do is in the database, so a lost message or broker loses nothing."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from celery import Celery, signals
from django.conf import settings
from django.db import InterfaceError, OperationalError, connection

from ciwatch.terminal import say
from ingest.worker import Worker

WAKE_EVERY_S, SHIFT_S = 0.5, 20
QUEUE_FOLDER = Path(settings.CIWATCH_HOME) / "broker"

app = Celery("ciwatch", fixups=[])
app.conf.update(
    broker_url=settings.REDIS_URL or "filesystem://localhost",
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_default_queue="ciwatch",
    task_ignore_result=True,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_max_memory_per_child=250_000,  # KB; a process that grew is replaced after its shift
    worker_cancel_long_running_tasks_on_connection_loss=False,
    beat_scheduler="celery.beat:Scheduler",
    beat_schedule={"drain": {"task": "ciwatch.drain", "schedule": WAKE_EVERY_S, "options": {"expires": 10}}},
)
if not settings.REDIS_URL:
    app.conf.broker_transport = "ciwatch.broker:Transport"
    folders = dict.fromkeys(("data_folder_in", "data_folder_out"), str(QUEUE_FOLDER))
    app.conf.broker_transport_options = folders | {"control_folder": f"{QUEUE_FOLDER}-control", "polling_interval": 0.1}

# A lock for each process but one, so that a slow analysis never holds up polls and alerts.
slow_work_permits: list[Path] = []


@signals.setup_logging.connect
def _keep_django_logging(**_arguments: object) -> None:
    """With a receiver here, Celery leaves the redacting handler in place."""


@contextmanager
def _permit() -> Iterator[bool]:
    for path in slow_work_permits:
        with path.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield True
            return
    yield not slow_work_permits


_worker = cache(Worker)  # it remembers between shifts how much time analyses have had


@app.task(name="ciwatch.drain")
def drain() -> None:
    try:
        with _permit() as takes_slow_work:
            _worker(takes_slow_work).drain(SHIFT_S, periodic=True)
    except (OperationalError, InterfaceError) as error:
        say(f"The database is not answering ({type(error).__name__}); work resumes when it is back.")
        connection.close()
