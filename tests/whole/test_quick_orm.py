"""The suite's shortcuts through the ORM must not change what the database is asked."""

from contextlib import suppress

import pytest
from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models.sql.compiler import SQLCompiler
from django.db.models.sql.query import Query

from tests.support import quick_orm
from tests.support.pages import fill

PAGES = ("/", "/nightly", "/failures", "/flaky", "/queue", "/benchmarks", "/jobs", "/problems", "/workflows")


def statement_of(query):
    with suppress(EmptyResultSet):
        sql, values = query.clone().get_compiler(connection=connection).as_sql()
        return sql, repr(values)


def test_a_sync_and_the_pages_get_djangos_own_statements(project, client, monkeypatch):
    statements, paths = [], []  # each as the pair of the shortcut's answer and Django's
    execute_sql = SQLCompiler.execute_sql

    def compare_statement(compiler, *arguments, **options):
        if type(compiler) is SQLCompiler:  # the others write
            with pytest.MonkeyPatch.context() as meanwhile:
                quick_orm.compile_without_shortcuts(meanwhile)
                expected = statement_of(compiler.query)
            statements.append((statement_of(compiler.query), expected))
        return execute_sql(compiler, *arguments, **options)

    def compare_path(*arguments, **options):
        path = quick_orm.names_to_path(*arguments, **options)
        paths.append((path, quick_orm.djangos_names_to_path(*arguments, **options)))
        return path

    monkeypatch.setattr(SQLCompiler, "execute_sql", compare_statement)
    monkeypatch.setattr(Query, "names_to_path", compare_path)
    fill(project, "shop")
    assert {client.get(path).status_code for path in PAGES} == {200}

    assert len({found[0] for found, _expected in statements if found}) > 200
    assert [(found, expected) for found, expected in statements if found != expected] == []
    assert len(paths) > len(statements)
    assert [(found, expected) for found, expected in paths if found != expected] == []
