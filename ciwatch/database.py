"""Making the database ready for a command."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor

from ingest.errors import Unavailable, UserError

_MIGRATION_LOCK = 0xC1_3A7C


def check_home() -> None:
    folder = Path(settings.CIWATCH_HOME)
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UserError(f"The data folder {folder} cannot be written; set CIWATCH_HOME to a folder that can.")


def explained(error: Exception) -> Unavailable:
    reason = str(error).strip().partition("\n")[0]
    cure = (
        "check DATABASE_URL, and that PostgreSQL is running" if connection.vendor == "postgresql" else "check the disk"
    )
    return Unavailable(f"The database cannot be used ({reason}); {cure}.")


@contextmanager
def _alone() -> Iterator[None]:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
            yield
            cursor.execute("SELECT pg_advisory_unlock(%s)", [_MIGRATION_LOCK])
    else:
        with (Path(settings.CIWATCH_HOME) / "migrate.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def migrate() -> None:
    """Every process does this as it starts, so an upgrade has no step of its own."""
    check_home()
    try:
        with _alone():
            executor = MigrationExecutor(connection)
            known = executor.loader.graph.nodes
            if any(
                key not in known for key in executor.loader.applied_migrations if key[0] in ("ingest", "dashboards")
            ):
                raise UserError("The database was written by a newer ciwatch; upgrade this one.")
            if executor.migration_plan(executor.loader.graph.leaf_nodes()):
                call_command("migrate", verbosity=0, skip_checks=True)
            call_command("createcachetable", verbosity=0)
    except DatabaseError as error:
        raise explained(error) from None
