"""Celery wakes the workers. What they do is in the database, so a lost message or broker loses nothing.

Each stage is a task on a queue of its own. `ciwatch worker` and `celery -A ciwatch worker -Q read` both start here.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from celery import Celery, signals

from ciwatch.cli import start_django

start_django()  # a process that was spawned, or started by `celery` itself, has not done so

from django.conf import settings  # noqa: E402
from django.db import Error, connections  # noqa: E402

from ciwatch import database, shifts  # noqa: E402
from ciwatch.terminal import say  # noqa: E402
from ingest import mending  # noqa: E402
from ingest.errors import UserError  # noqa: E402
from ingest.work.types import Stage  # noqa: E402

WAKE_EVERY_S = 0.5
WAKE_EXPIRES_S = 10
MAX_PROCESS_KB = 250_000  # a process that grew is replaced after its shift
QUEUE_FOLDER = Path(settings.CIWATCH_HOME) / "broker"

app = Celery("ciwatch", fixups=[])
app.conf.update(
    imports=[__name__],
    broker_url=settings.REDIS_URL or "filesystem://localhost",
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_queues={stage.value: {} for stage in Stage},
    task_default_queue=Stage.FETCH.value,
    task_ignore_result=True,
    worker_concurrency=2,
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_max_memory_per_child=MAX_PROCESS_KB,
    worker_proc_alive_timeout=60,  # a spawned process has to import everything first
    worker_cancel_long_running_tasks_on_connection_loss=False,
    beat_scheduler="celery.beat:Scheduler",
    beat_schedule={
        stage.value: {"task": f"ciwatch.{stage}", "schedule": WAKE_EVERY_S, "options": {"expires": WAKE_EXPIRES_S}}
        for stage in Stage
    },
    task_routes={f"ciwatch.{stage}": {"queue": stage.value, "routing_key": stage.value} for stage in Stage},
)
if not settings.REDIS_URL:
    os.makedirs(QUEUE_FOLDER, exist_ok=True)
    app.conf.broker_transport = "ciwatch.broker:Transport"
    app.conf.broker_transport_options = {
        "data_folder_in": str(QUEUE_FOLDER),
        "data_folder_out": str(QUEUE_FOLDER),
        "control_folder": f"{QUEUE_FOLDER}-control",
        "polling_interval": 0.1,
    }


@app.task(name="ciwatch.fetch")
def fetch() -> None:
    """Ask GitHub, buckets and links for what is new."""
    shifts.work(Stage.FETCH)


@app.task(name="ciwatch.read")
def read() -> None:
    """Turn stored logs and files into rows."""
    shifts.work(Stage.READ)


@app.task(name="ciwatch.analyse")
def analyse() -> None:
    """Roll up, judge, and publish findings."""
    shifts.work(Stage.ANALYSE)


@app.task(name="ciwatch.notify")
def notify() -> None:
    """Send alerts and digests, and write back to GitHub."""
    shifts.work(Stage.NOTIFY)


@signals.setup_logging.connect
def _keep_django_logging(**_arguments: object) -> None:
    """With a receiver here, Celery leaves the redacting handler in place."""


@signals.celeryd_after_setup.connect
def _before_the_pool_starts(instance: Any, **_arguments: object) -> None:
    shifts.describe_worker(queues=instance.app.amqp.queues.consume_from, processes=instance.concurrency)
    try:
        database.migrate_patiently(notice=say)
    except UserError as error:
        sys.exit(str(error))  # Celery would log any other exception, and carry on
    with suppress(Error):  # failed work is then tried at its usual time
        mending.notice_start()
    connections.close_all()  # a forked process must not share them
