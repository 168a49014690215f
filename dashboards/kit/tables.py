"""Sortable, paged tables, and their CSV."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html, format_html_join

from dashboards.kit.reports import Column, Paging, sort_keys, value_of
from dashboards.kit.scope import whole_number

PAGE_ROWS = 50
MAX_CSV_ROWS = 100_000


def _parameter(table: str, name: str) -> str:
    return name if table == "rows" else f"{table}_{name}"


def paging(request: HttpRequest, columns: Sequence[Column], table: str = "rows", size: int = PAGE_ROWS) -> Paging:
    """A page's main table is named `rows`; any other prefixes its parameters with its name."""
    sort = request.GET.get(_parameter(table, "sort"), "").replace("\0", "")
    search = request.GET.get(_parameter(table, "q"), "").replace("\0", "")
    if request.GET.get("csv") == table:
        asked = Paging(sort, MAX_CSV_ROWS, 0, search)
    else:
        page = min(whole_number(request.GET.get(_parameter(table, "page"), "1"), "The page"), 10**6)
        asked = Paging(sort, size, size * max(0, page - 1), search)

    asked.check_sort(sort_keys(columns))
    return asked


@dataclass
class Table:
    request: HttpRequest
    paging: Paging
    columns: Sequence[Column]
    rows: Sequence[Any]
    total: int
    empty: str = "Nothing in this window."
    name: str = "rows"

    @classmethod
    def of(
        cls, request: HttpRequest, name: str, columns: Sequence[Column], rows: Sequence[Any], empty: str = "None."
    ) -> "Table":
        """For rows that are all in memory."""
        asked = paging(request, columns, name, PAGE_ROWS if name == "rows" else 12)
        return cls(request, asked, columns, asked.of_list(rows), len(rows), empty, name)

    def _url(self, **changes: object) -> str:
        query = self.request.GET.copy()
        for name, value in changes.items():
            query[name if name == "csv" else _parameter(self.name, name)] = str(value)
        return f"?{query.urlencode()}"

    def headers(self) -> list[dict[str, Any]]:
        headers = []
        for column in self.columns:
            order = {column.name: "ascending", f"-{column.name}": "descending"}.get(self.paging.sort)
            descending = order == "ascending" or (not order and column.numeric)
            url = self._url(sort=f"{'-' * descending}{column.name}", page=1) if column.sortable else ""
            headers.append({"column": column, "order": order, "url": url})
        return headers

    def body(self) -> str:
        """In Python, since a template takes several times as long for each cell."""
        rows = (format_html_join("", "{}", ((_cell(column, row),) for column in self.columns)) for row in self.rows)
        return format_html_join("\n", "<tr>{}</tr>", ((row,) for row in rows))

    def footer(self) -> dict[str, Any]:
        size = self.paging.limit or PAGE_ROWS
        page, last = self.paging.offset // size + 1, self.paging.offset + len(self.rows)
        return {
            "range": f"{self.paging.offset + 1:,}–{last:,} of {self.total:,}" if self.total > len(self.rows) else "",
            "first": self._url(page=1),
            "previous": self._url(page=page - 1) if page > 1 else "",
            "next": self._url(page=page + 1) if last < self.total else "",
            "csv": self._url(csv=self.name),
        }

    def as_csv(self) -> HttpResponse:
        response = HttpResponse("\ufeff", content_type="text/csv; charset=utf-8")  # the mark is for Excel
        response["Content-Disposition"] = f'attachment; filename="ciwatch-{self.name}.csv"'
        names = [column.name for column in self.columns]
        if "repository" not in names and self.rows and _names_repository(self.rows[0]):
            names.append("repository")
        writer = csv.writer(response)
        writer.writerow(names)
        writer.writerows([_csv_value(value_of(row, name)) for name in names] for row in self.rows)
        return response


def _names_repository(row: object) -> bool:
    if isinstance(row, dict):
        return "repository" in row
    return isinstance(getattr(row, "repository", None), str)


def _cell(column: Column, row: Any) -> str:
    content = column.html(row) if column.html else column.show(value_of(row, column.name))
    if column.link and (url := column.link(row)):
        content = format_html('<a href="{}">{}</a>', url, content)
    if column.note and (note := column.note(row)):
        content = format_html("{}<small>{}</small>", content, note)
    return format_html('<td class="{}">{}</td>', "number" if column.numeric else "", content)


def _csv_value(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, list):
        value = " ".join(str(getattr(item, "verdict", item)) for item in value)
    # A spreadsheet would run text that starts like a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
