"""A first start makes the tables at once. They must be those that an upgrade reaches through every migration."""

import json

import pytest

from tests.support.processes import Installation

pytestmark = pytest.mark.slow
MIGRATE = """
from django.core.management import call_command
call_command("migrate", verbosity=0, skip_checks=True)
"""
START = """
from ciwatch import database
database.migrate()
"""
# Django finds a constraint by its columns, unless a model names it; and the order of columns is never relied on.
DESCRIBE = """
import json
from django.apps import apps
from django.db import connection

metas = [model._meta for model in apps.get_models()]
named = {each.name for meta in metas for each in (*meta.indexes, *meta.constraints)}
tables = {}
with connection.cursor() as cursor:
    for table in connection.introspection.table_names():
        columns = connection.introspection.get_table_description(cursor, table)
        constraints = connection.introspection.get_constraints(cursor, table)
        cursor.execute(f"SELECT count(*) FROM {table}")
        tables[table] = {
            "rows": cursor.fetchone()[0],
            "columns": sorted(map(str, columns)),
            "constraints": sorted(str((name in named and name, each)) for name, each in constraints.items()),
        }
print(json.dumps(tables))
"""


@pytest.mark.parametrize("on_postgresql", [False, True], ids=["SQLite", "PostgreSQL"])
def test_a_first_start_gives_what_the_migrations_do(tmp_path, request, on_postgresql):
    """If this fails, a migration does what its models do not say: raw SQL, or rows added to an empty database."""

    def tables_after(name, code):
        url = request.getfixturevalue("postgres").new_database() if on_postgresql else ""
        ciwatch = Installation(tmp_path / name, DATABASE_URL=url)
        return json.loads(ciwatch.run("shell", "-v", "0", "-c", code + DESCRIBE).stdout)

    started = tables_after("started", START)
    assert "ingest_job" in started
    assert started == tables_after("migrated", MIGRATE + START)
