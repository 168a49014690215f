"""Sortable, paged tables, and their CSV."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse
from django.utils.html import conditional_escape, format_html, format_html_join
from django.utils.safestring import SafeString

from dashboards.kit.reports import Column, Paging, sort_keys, value_of
from dashboards.kit.scope import whole_number

MAIN_TABLE = "rows"  # any other table on its page prefixes its parameters with its name
PAGE_ROWS = 50
SIDE_TABLE_ROWS = 12
MAX_PAGE = 10**6  # keeps the offset within the database's integer
MAX_CSV_ROWS = 100_000

_BYTE_ORDER_MARK = "\ufeff"  # without it, Excel does not read UTF-8
_FORMULA_STARTS = ("=", "+", "-", "@")


class Header(NamedTuple):
    column: Column
    order: str | None  # as aria-sort words it, if the table is sorted by this column
    url: str  # that sorts by it


class Footer(NamedTuple):
    range: str
    first: str
    previous: str
    next: str
    csv: str


def _parameter(table: str, name: str) -> str:
    return name if table == MAIN_TABLE else f"{table}_{name}"


def _text(request: HttpRequest, table: str, name: str) -> str:
    return request.GET.get(_parameter(table, name), "").replace("\0", "")


def _page_number(request: HttpRequest, table: str) -> int:
    number = whole_number(request.GET.get(_parameter(table, "page"), "1"), "The page")
    return max(1, min(number, MAX_PAGE))


def paging(request: HttpRequest, columns: Sequence[Column], table: str = MAIN_TABLE, size: int = PAGE_ROWS) -> Paging:
    """What the address asks of one table. It may sort by any sortable column, and by nothing else."""
    if request.GET.get("csv") == table:
        limit = MAX_CSV_ROWS
        offset = 0
    else:
        limit = size
        offset = size * (_page_number(request, table) - 1)

    asked = Paging(sort=_text(request, table, "sort"), limit=limit, offset=offset, search=_text(request, table, "q"))
    asked.check_sort(sort_keys(columns))
    return asked


@dataclass
class Table:
    """One page of rows, as parts/table.html draws it."""

    request: HttpRequest
    paging: Paging
    columns: Sequence[Column]
    rows: Sequence[Any]
    total: int
    empty: str = "Nothing in this window."
    name: str = MAIN_TABLE

    @classmethod
    def of(
        cls, request: HttpRequest, name: str, columns: Sequence[Column], rows: Sequence[object], empty: str = "None."
    ) -> "Table":
        """For rows that are all in memory."""
        size = PAGE_ROWS if name == MAIN_TABLE else SIDE_TABLE_ROWS
        asked = paging(request, columns, name, size)
        return cls(request, asked, columns, asked.of_list(rows), len(rows), empty, name)

    def headers(self) -> list[Header]:
        return [self._header(column) for column in self.columns]

    def body(self) -> str:
        """In Python, since a template takes several times as long for each cell."""
        rows = (_cells(self.columns, row) for row in self.rows)
        return format_html_join("\n", "<tr>{}</tr>", zip(rows))

    def footer(self) -> Footer:
        size = self.paging.limit or PAGE_ROWS
        page = self.paging.offset // size + 1
        first_row = self.paging.offset + 1
        last_row = self.paging.offset + len(self.rows)
        is_partial = self.total > len(self.rows)

        return Footer(
            range=f"{first_row:,}–{last_row:,} of {self.total:,}" if is_partial else "",
            first=self._url(page=1),
            previous=self._url(page=page - 1) if page > 1 else "",
            next=self._url(page=page + 1) if last_row < self.total else "",
            csv=self._csv_url(),
        )

    def as_csv(self) -> HttpResponse:
        response = HttpResponse(_BYTE_ORDER_MARK, content_type="text/csv; charset=utf-8")
        response["Content-Disposition"] = f'attachment; filename="ciwatch-{self.name}.csv"'

        # On the page, a row's repository is a note under its name.
        names = [column.name for column in self.columns]
        if "repository" not in names and self.rows and _names_repository(self.rows[0]):
            names.append("repository")

        writer = csv.writer(response)
        writer.writerow(names)
        for row in self.rows:
            writer.writerow([_csv_value(value_of(row, name)) for name in names])
        return response

    def _header(self, column: Column) -> Header:
        """The first click puts the largest numbers, or the start of the alphabet, on top. The next reverses that."""
        if self.paging.sort_key == column.name:
            order = "descending" if self.paging.descending else "ascending"
            next_descends = not self.paging.descending
        else:
            order = None
            next_descends = column.numeric

        next_sort = f"-{column.name}" if next_descends else column.name
        url = self._url(sort=next_sort, page=1) if column.sortable else ""
        return Header(column, order, url)

    def _url(self, **changes: object) -> str:
        query = self.request.GET.copy()
        for name, value in changes.items():
            query[_parameter(self.name, name)] = str(value)
        return f"?{query.urlencode()}"

    def _csv_url(self) -> str:
        query = self.request.GET.copy()
        query["csv"] = self.name
        return f"?{query.urlencode()}"


def _cells(columns: Sequence[Column], row: object) -> str:
    return SafeString("".join(_cell(column, row) for column in columns))  # each has escaped its content


def _cell(column: Column, row: object) -> str:
    content = column.html(row) if column.html else column.words_for(row)

    url = column.link(row) if column.link else ""
    if url:
        content = format_html('<a href="{}">{}</a>', url, content)

    note = column.note(row) if column.note else ""
    if note:
        content = format_html("{}<small>{}</small>", content, note)

    style = "number" if column.numeric else ""
    return f'<td class="{style}">{conditional_escape(content)}</td>'


def _names_repository(row: object) -> bool:
    if isinstance(row, dict):
        return "repository" in row
    return isinstance(getattr(row, "repository", None), str)


def _csv_value(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()

    # A list is its items with spaces between, and a night is its verdict.
    if isinstance(value, list):
        value = " ".join(str(getattr(item, "verdict", item)) for item in value)

    # A spreadsheet would run text that starts like a formula.
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
