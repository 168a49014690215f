"""One zip with every table and raw file. It holds rows rather than SQL, so it moves between SQLite and PostgreSQL."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import msgspec
from django.apps import apps
from django.conf import settings
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import DateField, ExpressionWrapper, F, JSONField, Model

from ciwatch import database
from dashboards.reruns.policy import forget_switches
from ingest import settings_file
from ingest.errors import UserError
from ingest.models import Job, LogState, Repository, SourceFile
from ingest.models.fields import TypedJSONField
from ingest.parsers.patterns import Pattern
from ingest.storage import raw

FORMAT = 1
ROWS_A_MEMBER = 2000  # so that neither side holds a whole table in memory
MANIFEST = "manifest.json"
SETTINGS = "ciwatch.toml"
_APPS = ("ciwatch", "dashboards", "ingest", "account", "socialaccount")
_RAW_MEMBER = Pattern(r"raw/(?P<key>\d+/(?:logs|files)/\d+\.zst)")
_DAMAGE = (zipfile.BadZipFile, zlib.error, KeyError, ValueError, msgspec.DecodeError)

Row = tuple[object, ...]


class Versioned(msgspec.Struct):
    """What the manifest of any format has."""

    format: int


class Manifest(Versioned):
    migrations: list[tuple[str, str]]  # the last of each app
    tables: dict[str, list[str]]  # the columns of each model's rows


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


def _fill(archive: zipfile.ZipFile, with_raw: bool) -> None:
    tables = {}
    with _snapshot():
        for model in apps.get_models():
            if model._meta.app_label in _APPS or model._meta.label == "auth.User":
                tables[model._meta.label] = _write_table(archive, model)
        raw_keys = _raw_keys() if with_raw else []

    for key in raw_keys:
        with suppress(FileNotFoundError):  # it was pruned meanwhile
            _write_raw(archive, key)
    if settings_file.path().exists():
        archive.write(settings_file.path(), SETTINGS)

    migrations = MigrationExecutor(connection).loader.graph.leaf_nodes()
    archive.writestr(MANIFEST, msgspec.json.encode(Manifest(FORMAT, migrations, tables)))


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


def _write_table(archive: zipfile.ZipFile, model: type[Model]) -> list[str]:
    """Returns its columns."""
    columns = [field.attname for field in model._meta.concrete_fields]
    for number, rows in enumerate(_batches_of_rows(model, columns)):
        archive.writestr(f"tables/{model._meta.label}/{number}", msgspec.msgpack.encode(rows))
    return columns


def _batches_of_rows(model: type[Model], columns: list[str]) -> Iterator[list[Row]]:
    key_position = columns.index(model._meta.pk.attname)
    selected = [_as_stored(model, name) for name in columns]
    table = model._base_manager.order_by("pk").values_list(*selected)

    remaining = table
    while rows := list(remaining[:ROWS_A_MEMBER]):
        yield rows
        remaining = table.filter(pk__gt=rows[-1][key_position])


def _as_stored(model: type[Model], name: str) -> str | ExpressionWrapper:
    """A backup holds plain JSON, which opens whatever shape a later release gives it."""
    if isinstance(model._meta.get_field(name), TypedJSONField):
        return ExpressionWrapper(F(name), output_field=JSONField())
    return name


def _raw_keys() -> list[str]:
    jobs = Job.objects.filter(log_state__in=(LogState.STORED, LogState.READ)).only("repository_id")
    files = SourceFile.objects.filter(stored=True).only("repository_id")
    keys = [job.raw_key for job in jobs.iterator()]
    keys += [file.raw_key for file in files.iterator()]
    return keys


def _write_raw(archive: zipfile.ZipFile, key: str) -> None:
    uncompressed = zipfile.ZipInfo(f"raw/{key}")  # since it is packed already
    with raw.opened_packed(key) as packed, archive.open(uncompressed, "w", force_zip64=True) as member:
        shutil.copyfileobj(packed, member)


def restore(path: Path) -> None:
    if Repository.objects.exists():
        raise UserError("This database is in use; restore into an empty one, with a new CIWATCH_HOME or DATABASE_URL.")
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = _read_manifest(archive)
            if SETTINGS in archive.namelist() and not settings_file.path().exists():
                archive.extract(SETTINGS, settings.CIWATCH_HOME)
            _load_raw(archive)
            _load_tables(archive, manifest)
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error.strerror}); check the path.") from None
    except _DAMAGE:
        cure = "use a file that `ciwatch backup` wrote"
        raise UserError(f"{path} is damaged, or is no ciwatch backup; {cure}.") from None
    database.migrate()
    forget_switches()


def _read_manifest(archive: zipfile.ZipFile) -> Manifest:
    too_new = UserError("The backup was made by a newer ciwatch; upgrade this one first.")
    text = archive.read(MANIFEST)
    if msgspec.json.decode(text, type=Versioned).format > FORMAT:
        raise too_new

    manifest = msgspec.json.decode(text, type=Manifest)
    known = MigrationExecutor(connection).loader.graph.nodes
    if not set(manifest.migrations) <= known.keys():
        raise too_new
    return manifest


def _load_raw(archive: zipfile.ZipFile) -> None:
    for name in archive.namelist():
        if match := _RAW_MEMBER.fullmatch(name):
            with archive.open(name) as packed:
                raw.put_packed(match["key"], packed)


def _load_tables(archive: zipfile.ZipFile, manifest: Manifest) -> None:
    """Into the tables as they were when the backup was made; the usual migrations then bring them up to date."""
    MigrationExecutor(connection).migrate(manifest.migrations)
    apps_then = MigrationExecutor(connection).loader.project_state(manifest.migrations).apps
    models = [apps_then.get_model(label) for label in manifest.tables]

    with transaction.atomic(), connection.cursor() as cursor:
        for model in models:
            _load_table(archive, model, manifest.tables[model._meta.label])
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


def _load_table(archive: zipfile.ZipFile, model: type[Model], columns: list[str]) -> None:
    model._base_manager.all()._raw_delete(connection.alias)
    for field in model._meta.concrete_fields:
        if isinstance(field, DateField):  # the stored times stay
            field.auto_now = False
            field.auto_now_add = False

    for name in archive.namelist():
        if name.startswith(f"tables/{model._meta.label}/"):
            rows = msgspec.msgpack.decode(archive.read(name))
            values = [dict(zip(columns, row, strict=True)) for row in rows]
            model._base_manager.bulk_create([model(**fields) for fields in values])
