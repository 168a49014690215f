"""Rows that many jobs share. Their ids are made from their content, and they nearly always exist already."""

from collections.abc import Iterable, Sequence

from django.db import connection, transaction
from django.db.models import Exists, Model, OuterRef

from ingest.models import Environment, Signature, TestSet
from ingest.models.base import batches, content_id
from ingest.parsers import types
from ingest.parsers.text import storable

MAX_TEST_NAME = 1000
MAX_SIGNATURE = 600
ROWS_A_STATEMENT = 2000
ROWS_A_DELETION = 200
_MACHINE_FACTS = (
    "python",
    "gpu_model",
    "gpu_count",
    "driver",
    "cuda",
    "cann",
    "rocm",
    "image",
    "image_digest",
    "runner_version",
)


def stored_ids(model: type[Model], column: str, wanted: Sequence[int], held: bool = False) -> dict[int, int]:
    """The ids of the rows that exist, by `column`. The ORM spends far longer on this than the database does.

    Rows that are `held` cannot be deleted until the transaction ends. On SQLite none can, since it has one writer.
    """
    lock = "FOR KEY SHARE" if held and connection.vendor == "postgresql" else ""
    found: dict[int, int] = {}
    for batch in batches(wanted):
        numbers = ",".join(f"{value:d}" for value in batch)
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {column}, id FROM {model._meta.db_table} WHERE {column} IN ({numbers}) {lock}")
            found.update(cursor.fetchall())
    return found


def add_missing(model: type[Model], rows: Iterable[Model]) -> None:
    """Call it in the transaction that stores what refers to them, and `forget_unused` cannot come between."""
    by_id = {row.pk: row for row in rows}
    stored = stored_ids(model, "id", list(by_id), held=True)
    missing = [by_id[row_id] for row_id in sorted(by_id) if row_id not in stored]
    model._default_manager.bulk_create(missing, ignore_conflicts=True)


def forget_unused() -> None:
    """Delete the rows that belong to no repository, once nothing refers to them. Safe while workers are storing."""
    for model in (Signature, Environment, TestSet):
        rows = model._default_manager.all()
        for batch in batches(list(rows.values_list("pk", flat=True)), ROWS_A_DELETION):
            unused = _unused(model, batch)
            if not unused:
                continue
            with transaction.atomic():
                # Those that a worker holds are about to be used. The rest may have been, until they were locked.
                locked = rows.filter(pk__in=unused).select_for_update(skip_locked=True).values_list("pk", flat=True)
                rows.filter(pk__in=_unused(model, list(locked))).delete()


def _unused(model: type[Model], ids: Sequence[int]) -> list[int]:
    rows = model._default_manager.filter(pk__in=ids)
    for relation in model._meta.related_objects:
        users = relation.field.model._default_manager.filter(**{relation.field.name: OuterRef("pk")})
        rows = rows.exclude(Exists(users))
    return list(rows.values_list("pk", flat=True))


def signature_of(error: types.Error) -> Signature:
    category = error.category.value
    text = storable(error.signature, MAX_SIGNATURE)
    return Signature(id=content_id(category, text), category=category, text=text, generic=error.generic)


def save_environment(found: types.Environment) -> int | None:
    facts = {}
    for name in _MACHINE_FACTS:
        if value := getattr(found, name):
            facts[name] = storable(value, 300) if isinstance(value, str) else value
    packages = {storable(name, 200): storable(version, 100) for name, version in sorted(found.packages.items())}
    if not (facts or packages):
        return None

    environment = Environment(
        id=content_id(packages, facts),
        packages=packages,
        packages_digest=content_id(packages) if packages else None,
        facts=facts,
    )
    add_missing(Environment, [environment])
    return environment.pk
