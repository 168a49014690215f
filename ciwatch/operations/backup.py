"""One zip with every table and raw file. It holds rows rather than SQL, so it moves between SQLite and PostgreSQL."""

import json
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import msgspec
from django.apps import apps
from django.conf import settings
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import ExpressionWrapper, F, JSONField

from ciwatch import database
from ingest import settings_file
from ingest.errors import UserError
from ingest.models import Job, LogState, Repository, SourceFile
from ingest.models.fields import TypedJSONField
from ingest.storage import raw

FORMAT = 1
ROWS = 2000
_APPS = ("ciwatch", "dashboards", "ingest", "account", "socialaccount")
_RAW_KEY = r"raw/(\d+/(?:logs|files)/\d+\.zst)"


@contextmanager
def _snapshot() -> Iterator[None]:
    """One moment's view, which holds up no writer."""
    if connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("BEGIN DEFERRED")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def _as_stored(model: Any, name: str) -> Any:
    """A backup holds plain JSON, which opens whatever shape a later release gives it."""
    if isinstance(model._meta.get_field(name), TypedJSONField):
        return ExpressionWrapper(F(name), output_field=JSONField())
    return name


def _chunks(model: Any, fields: list[str]) -> Iterator[list[Any]]:
    columns = [_as_stored(model, name) for name in fields]
    ordered = model._default_manager.order_by("pk").values_list("pk", *columns)
    rows = list(ordered[:ROWS])
    while rows:
        yield [row[1:] for row in rows]
        rows = list(ordered.filter(pk__gt=rows[-1][0])[:ROWS])


def _raw_keys() -> list[str]:
    jobs = Job.objects.filter(log_state__in=(LogState.STORED, LogState.READ)).only("repository_id")
    files = SourceFile.objects.filter(stored=True).only("repository_id")
    return [each.raw_key for rows in (jobs, files) for each in rows.iterator()]


def _fill(archive: zipfile.ZipFile, with_raw: bool) -> None:
    models = [
        model for model in apps.get_models() if model._meta.app_label in _APPS or model._meta.label == "auth.User"
    ]
    tables = {model._meta.label: [field.attname for field in model._meta.concrete_fields] for model in models}
    with _snapshot():
        for model in models:
            for number, rows in enumerate(_chunks(model, tables[model._meta.label])):
                archive.writestr(f"tables/{model._meta.label}/{number}", msgspec.msgpack.encode(rows))
        keys = _raw_keys() if with_raw else []
    for key in keys:
        with suppress(FileNotFoundError), raw.opened_packed(key) as packed:  # it was pruned meanwhile
            with archive.open(zipfile.ZipInfo(f"raw/{key}"), "w", force_zip64=True) as member:
                shutil.copyfileobj(packed, member)
    if settings_file.path().exists():
        archive.write(settings_file.path(), "ciwatch.toml")
    migrations = MigrationExecutor(connection).loader.graph.leaf_nodes()
    archive.writestr("manifest.json", json.dumps({"format": FORMAT, "migrations": migrations, "tables": tables}))


def write(path: Path, with_raw: bool = True) -> None:
    try:
        with NamedTemporaryFile(dir=path.parent, suffix=".part", delete=False) as draft:
            try:
                with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                    _fill(archive, with_raw)
                draft.flush()
                Path(draft.name).replace(path)  # an earlier backup is replaced only by a whole one
            finally:
                Path(draft.name).unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"{path} cannot be written ({error.strerror}); choose another place.") from None


def _load_tables(archive: zipfile.ZipFile, manifest: dict[str, Any]) -> None:
    """Into the tables as they were when the backup was made; the usual migrations then bring them up to date."""
    executor, targets = MigrationExecutor(connection), [tuple(each) for each in manifest["migrations"]]
    if manifest["format"] > FORMAT or any(target not in executor.loader.graph.nodes for target in targets):
        raise UserError("The backup was made by a newer ciwatch; upgrade this one first.")
    executor.migrate(targets)
    then = MigrationExecutor(connection).loader.project_state(targets).apps
    models = [then.get_model(label) for label in manifest["tables"]]
    with transaction.atomic(), connection.cursor() as cursor:
        for model, (label, fields) in zip(models, manifest["tables"].items(), strict=True):
            model._default_manager.all()._raw_delete(connection.alias)
            for field in model._meta.concrete_fields:
                field.auto_now = field.auto_now_add = False
            for name in (name for name in archive.namelist() if name.startswith(f"tables/{label}/")):
                rows = msgspec.msgpack.decode(archive.read(name))
                model._default_manager.bulk_create([model(**dict(zip(fields, row, strict=True))) for row in rows])
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


def restore(path: Path) -> None:
    if Repository.objects.exists():
        raise UserError("This database is in use; restore into an empty one, with a new CIWATCH_HOME or DATABASE_URL.")
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read("manifest.json"))
            if "ciwatch.toml" in archive.namelist() and not settings_file.path().exists():
                archive.extract("ciwatch.toml", settings.CIWATCH_HOME)
            for name in archive.namelist():
                if key := re.fullmatch(_RAW_KEY, name):
                    with archive.open(name) as packed:
                        raw.put_packed(key[1], packed)
            _load_tables(archive, manifest)
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error.strerror}); check the path.") from None
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, msgspec.DecodeError):
        raise UserError(
            f"{path} is damaged, or is no ciwatch backup; use a file that `ciwatch backup` wrote."
        ) from None
    database.migrate()
