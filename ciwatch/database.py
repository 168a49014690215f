"""Making the database ready for a command."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.core.management.sql import emit_post_migrate_signal
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor

from ingest import stored_settings
from ingest.errors import Unavailable, UserError

_MIGRATION_LOCK = 0xC1_3A7C  # any number that other users of the database are unlikely to lock
PATIENCE_S = 60  # enough for a restart of PostgreSQL; a wrong address must still end in an error
TRY_EVERY_S = 1


def check_home() -> None:
    folder = Path(settings.CIWATCH_HOME)
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UserError(f"The data folder {folder} cannot be written; set CIWATCH_HOME to a folder that can.")


def explained(error: Exception) -> Unavailable:
    reason = str(error).strip().partition("\n")[0]
    if connection.vendor == "postgresql":
        cure = "check DATABASE_URL, and that PostgreSQL is running"
    else:
        cure = "check the disk"
    return Unavailable(f"The database cannot be used ({reason}); {cure}.")


@contextmanager
def _migration_lock() -> Iterator[None]:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
            yield
            cursor.execute("SELECT pg_advisory_unlock(%s)", [_MIGRATION_LOCK])
    else:
        with (Path(settings.CIWATCH_HOME) / "migrate.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def _refuse_if_newer(executor: MigrationExecutor) -> None:
    for app, name in executor.loader.applied_migrations:
        if app in ("ingest", "dashboards") and (app, name) not in executor.loader.graph.nodes:
            raise UserError("The database was written by a newer ciwatch; upgrade this one.")


def _create_as_last_migrated(executor: MigrationExecutor) -> None:
    """An empty database has nothing to carry over, and taking it through every migration is ten times slower."""
    apps = executor.loader.project_state().apps
    executor.recorder.ensure_schema()
    with connection.schema_editor() as editor:  # one transaction, so a kill leaves it empty
        for model in apps.get_models():
            if model._meta.can_migrate(connection):
                editor.create_model(model)
        for app, name in executor.loader.disk_migrations:
            executor.recorder.record_applied(app, name)
    emit_post_migrate_signal(verbosity=0, interactive=False, db=connection.alias, apps=apps)


def migrate() -> None:
    """Every process does this as it starts, so an upgrade has no step of its own."""
    check_home()
    try:
        with _migration_lock():
            executor = MigrationExecutor(connection)
            _refuse_if_newer(executor)
            latest = executor.loader.graph.leaf_nodes()
            is_behind = bool(executor.migration_plan(latest))
            if is_behind and not executor.loader.applied_migrations:
                _create_as_last_migrated(executor)
            elif is_behind:
                call_command("migrate", verbosity=0, skip_checks=True)
            call_command("createcachetable", verbosity=0)
        stored_settings.refresh()
    except DatabaseError as error:
        raise explained(error) from None


def migrate_patiently(notice: Callable[[str], None]) -> None:
    """For a worker, which may start while PostgreSQL is starting too."""
    deadline = time.monotonic() + PATIENCE_S
    has_said_why = False
    while True:
        try:
            return migrate()
        except Unavailable as error:
            if connection.vendor != "postgresql" or time.monotonic() >= deadline:
                raise
            if not has_said_why:
                notice(f"{error} Waiting up to {PATIENCE_S} seconds for it.")
                has_said_why = True
        connection.close()
        time.sleep(TRY_EVERY_S)
