"""Shortcuts through Django's ORM, in which the database tests spend two thirds of their time.

Django works out the same columns and paths again for every query. Each shortcut gives what Django's own function
would, and tests/whole/test_quick_orm.py compares the two. The processes that tests start take none of them.
If a new Django does not fit a shortcut, remove it: that only costs time.
"""

import threading
from functools import lru_cache

from django.db import connections
from django.db.backends.sqlite3.base import SQLiteCursorWrapper
from django.db.models.expressions import BaseExpression, Col
from django.db.models.sql.compiler import SQLCompiler
from django.db.models.sql.query import Query

djangos_convert_query = SQLiteCursorWrapper.convert_query
djangos_names_to_path = Query.names_to_path
djangos_compile = SQLCompiler.compile
djangos_get_select = SQLCompiler.get_select
djangos_order_by_pairs = SQLCompiler._order_by_pairs

_paths = {}
_selections = {}


def convert_query(_cursor, query, *, param_names=None):
    return _converted(query, None if param_names is None else tuple(param_names))


@lru_cache(maxsize=4096)
def _converted(query, param_names):
    return djangos_convert_query(None, query, param_names=param_names)


def names_to_path(query, names, opts, allow_many=True, fail_on_missing=False):
    if query.annotations or query._filtered_relations:  # these add names to the model's own
        return djangos_names_to_path(query, names, opts, allow_many, fail_on_missing)

    key = (tuple(names), opts, allow_many, fail_on_missing)
    if key not in _paths:
        _paths[key] = djangos_names_to_path(query, names, opts, allow_many, fail_on_missing)
    path, final_field, targets, rest = _paths[key]
    return path[:], final_field, targets, rest[:]


def copy(expression):
    copied = object.__new__(type(expression))
    copied.__dict__ = expression.__getstate__()
    return copied


def compile_node(compiler, node):
    if type(node) is Col and node.alias:
        return f'{compiler.quote_name_unless_alias(node.alias)}."{node.target.column}"', []
    return djangos_compile(compiler, node)


def get_select(compiler, with_col_aliases=False):
    query = compiler.query
    deferred_names, is_deferring = query.deferred_loading
    is_one_model = query.default_cols and not (query.select_related or query.annotations or query.extra)
    if not is_one_model or query.subquery or query.combinator or query.selected is not None:
        return djangos_get_select(compiler, with_col_aliases)

    key = (query.model, query.get_initial_alias(), frozenset(deferred_names), is_deferring, with_col_aliases)
    if key not in _selections:
        _selections[key] = djangos_get_select(compiler, with_col_aliases)
    columns, klass_info, annotations = _selections[key]
    return columns[:], dict(klass_info), dict(annotations)


def order_by_pairs(compiler):
    """Django indexes every selected column, though a name can only refer to one that has an alias."""
    query = compiler.query
    ordering = (*query.order_by, *(query.model._meta.ordering if query.model else ()))
    selected = compiler.select
    is_by_names = all(isinstance(term, str) for term in ordering)
    if query.combinator or not is_by_names or any(alias for _column, _sql, alias in selected):
        return djangos_order_by_pairs(compiler)

    compiler.select = []
    try:
        return list(djangos_order_by_pairs(compiler))
    finally:
        compiler.select = selected


_SHORTCUTS = {
    (SQLiteCursorWrapper, "convert_query"): convert_query,
    (Query, "names_to_path"): names_to_path,
    (BaseExpression, "copy"): copy,
    (SQLCompiler, "compile"): compile_node,
    (SQLCompiler, "get_select"): get_select,
    (SQLCompiler, "_order_by_pairs"): order_by_pairs,
}
_DJANGOS = {(owner, name): getattr(owner, name) for owner, name in _SHORTCUTS}


def take_shortcuts(monkeypatch):
    for (owner, name), function in _SHORTCUTS.items():
        monkeypatch.setattr(owner, name, function)

    by_thread = threading.local()  # asgiref's storage looks for an event loop at every use of `connection`
    for connection in connections.all():
        setattr(by_thread, connection.alias, connection)
    monkeypatch.setattr(connections, "_connections", by_thread)


def compile_without_shortcuts(monkeypatch):
    for (owner, name), function in _DJANGOS.items():
        monkeypatch.setattr(owner, name, function)
