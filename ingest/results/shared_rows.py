"""Rows that many jobs share. Their ids are made from their content, and they nearly always exist already."""

from collections.abc import Iterable, Sequence

from django.db import connection
from django.db.models import Model

from ingest.models import Environment, Signature, Test
from ingest.models.base import batches, content_id
from ingest.parsers import types
from ingest.parsers.identity import match_key
from ingest.parsers.text import storable

MAX_TEST_NAME = 1000
MAX_SIGNATURE = 600
ROWS_A_STATEMENT = 2000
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


def _stored_ids(model: type[Model], column: str, wanted: Sequence[int]) -> dict[int, int]:
    """The ids of the rows that exist, by `column`. The ORM spends far longer on this than the database does."""
    found: dict[int, int] = {}
    for batch in batches(wanted):
        numbers = ",".join(f"{value:d}" for value in batch)
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {column}, id FROM {model._meta.db_table} WHERE {column} IN ({numbers})")
            found.update(cursor.fetchall())
    return found


def add_missing(model: type[Model], rows: Iterable[Model]) -> None:
    by_id = {row.pk: row for row in rows}
    stored = _stored_ids(model, "id", list(by_id))
    missing = [by_id[row_id] for row_id in sorted(by_id) if row_id not in stored]
    model._default_manager.bulk_create(missing, ignore_conflicts=True)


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


def ids_of_tests(repository_id: int, sessions: Iterable[types.Session]) -> dict[str, int]:
    """By their names, adding those that are new. Safe outside a transaction: a test without results harms nothing."""
    keys = {}
    for session in sessions:
        for test in session.tests:
            if test.outcome != types.Outcome.SKIPPED:
                keys[test.id] = content_id(repository_id, match_key(test.id))

    ids = _stored_ids(Test, "key", list(keys.values()))
    new = {key: name for name, key in sorted(keys.items()) if key not in ids}
    if new:
        rows = [Test(repository_id=repository_id, key=key, name=storable(new[key], MAX_TEST_NAME)) for key in new]
        Test.objects.bulk_create(rows, ignore_conflicts=True, batch_size=ROWS_A_STATEMENT)
        ids |= _stored_ids(Test, "key", list(new))
    return {name: ids[key] for name, key in keys.items()}
