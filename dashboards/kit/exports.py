"""A table as a CSV file: every row, bare values, and what it takes to find each row again."""

import csv
import json
from collections.abc import Sequence
from datetime import date

from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from dashboards.kit.reports import CsvField, value_of
from dashboards.kit.scope import Scope, today
from dashboards.kit.tables import MAIN_TABLE, Table

MAX_NAME_PART = 40  # characters; file systems allow 255 bytes in all
MAX_WORDS_BYTES = 180

_BYTE_ORDER_MARK = "\ufeff"  # without it, Excel does not read UTF-8
_FORMULA_STARTS = ("=", "+", "-", "@")
_REPOSITORY = "repository"
_URL = "url"


def as_csv(table: Table, scope: Scope, page_title: str) -> HttpResponse:
    response = HttpResponse(_BYTE_ORDER_MARK, content_type="text/csv; charset=utf-8")
    file_name = _file_name(table, scope, page_title)
    response["Content-Disposition"] = content_disposition_header(True, file_name) or ""

    fields = _fields(table)
    writer = csv.writer(response)
    writer.writerow(field.name for field in fields)
    for row in table.rows:
        writer.writerow(_cell(table.request, field, row) for field in fields)
    return response


def _fields(table: Table) -> list[CsvField]:
    """Scripts may read by position, so whatever came later stands after the older columns and their repository."""
    fields = [CsvField(column.name) for column in table.columns if not column.csv_last]
    added = [CsvField(each) if isinstance(each, str) else each for column in table.columns for each in column.csv]
    if CsvField(_REPOSITORY) in added or _name_repositories(table.rows):
        fields.append(CsvField(_REPOSITORY))

    fields += added
    fields += [CsvField(column.name) for column in table.columns if column.csv_last]
    fields += [_constant(name, value) for name, value in table.subject.fields.items()]
    fields += [CsvField(_URL, column.link) for column in table.columns if column.link]

    # Of those with one name the first counts, so a row's address is its first link.
    by_name: dict[str, CsvField] = {}
    for field in fields:
        by_name.setdefault(field.name, field)
    return list(by_name.values())


def _constant(name: str, value: object) -> CsvField:
    return CsvField(name, lambda _row: value)


def _name_repositories(rows: Sequence[object]) -> bool:
    if not rows:
        return False
    if isinstance(rows[0], dict):
        return _REPOSITORY in rows[0]
    return isinstance(getattr(rows[0], _REPOSITORY, None), str)


def _cell(request: HttpRequest, field: CsvField, row: object) -> object:
    value = field.value(row) if field.value else value_of(row, field.name)
    if field.name.endswith(_URL) and isinstance(value, str) and value.startswith("/"):
        return request.build_absolute_uri(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)

    # A list is its items with spaces between, and a night is its verdict.
    if isinstance(value, list):
        value = " ".join(str(getattr(item, "verdict", item)) for item in value)

    # A spreadsheet would run text that starts like a formula.
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value


def _file_name(table: Table, scope: Scope, page_title: str) -> str:
    """As in ciwatch_flaky-tests_acme-shop_2026-01-01-to-2026-01-30.csv."""
    parts = [
        "ciwatch",
        page_title,
        table.title or ("" if table.name == MAIN_TABLE else table.name),
        "filtered" if table.chosen else "",
        _repositories(table, scope),
    ]
    words = "_".join(filter(None, map(_slug, parts)))
    short_words = words.encode()[:MAX_WORDS_BYTES].decode(errors="ignore")
    return f"{short_words}_{_window(table, scope)}.csv"


def _slug(text: str) -> str:
    spaced = "".join(character if character.isalnum() else " " for character in text)
    return slugify(spaced, allow_unicode=True)[:MAX_NAME_PART].rstrip("-")


def _repositories(table: Table, scope: Scope) -> str:
    if own := table.subject.fields.get(_REPOSITORY):
        return str(own)
    if len(scope.ids) == 1:
        return scope.name(scope.ids[0])
    return "all repositories" if len(scope.ids) == len(scope.visible) else f"{len(scope.ids)} repositories"


def _window(table: Table, scope: Scope) -> str:
    if not table.subject.has_window:
        return f"as-of-{today()}"
    if scope.is_all_time:
        return f"all-time-to-{scope.last_day}"
    return f"{scope.since}-to-{scope.last_day}"
