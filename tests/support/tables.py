"""Finds every table and chart by walking the pages, and checks what each of them promises."""

import csv
import html
import json
import re
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import resolve

from dashboards.kit import pages
from dashboards.kit.tables import MAIN_TABLE, Table
from tests.support.pages import crawl

NOWHERE = "zzzz"  # no name holds it
_RELEASED = Path(__file__).parent.parent / "releases" / "csv_columns.txt"


@dataclass
class Found:
    """A table, on the page where it has most rows."""

    route: str
    path: str
    table: Table
    page: HttpResponse

    def __repr__(self):
        return f"{self.table.name} of {self.path}"

    def parameter(self, name):
        return name if self.table.name == MAIN_TABLE else f"{self.table.name}_{name}"


def changed(path, **changes):
    address = urlsplit(path)
    return f"{address.path}?{urlencode(dict(parse_qsl(address.query)) | changes)}"


def keep_tables(monkeypatch, draws=True):
    """Each response gains its `tables` by name, and its `shown` context. Drawing takes most of a page's time."""

    def render_and_keep(request, template, context, status=200):
        response = render(request, template, context, status=status) if draws else HttpResponse(status=status)
        response.tables = {value.name: value for value in reversed(context.values()) if isinstance(value, Table)}
        response.shown = context
        return response

    monkeypatch.setattr(pages, "render", render_and_keep)


def every_table(client):
    fullest = {}
    for path, page in crawl(client, sorted_too=False).items():
        route = resolve(urlsplit(path).path).url_name
        for name, table in getattr(page, "tables", {}).items():
            if (route, name) not in fullest or table.total > fullest[route, name].table.total:
                fullest[route, name] = Found(route, path, table, page)
    return list(fullest.values())


def charts_in(page):
    return [json.loads(html.unescape(figure)) for figure in re.findall(r'data-figure="([^"]*)"', page.text)]


def tiles_in(page):
    blocks = re.findall(r'<div class="figures[^"]*">(.*?)(?:<section|$)', page.text, re.S)
    return [re.sub("<.*?>", "", value) for block in blocks for value in re.findall("<b>(.*?)</b>", block, re.S)]


def filters_in(page):
    """The fields of its filter forms."""
    forms = re.findall(r'<form [^>]*aria-label="[^"]*ilters".*?</form>', page.text, re.S)
    fields = r'<(?:select|input(?=[^>]*type="search"))[^>]* name="(\w+)"'
    return [name for form in forms for name in re.findall(fields, form) if not name.endswith("sort")]


def released_columns():
    lines = [line.split() for line in _RELEASED.read_text().splitlines() if not line.startswith("#")]
    return {(route, table): names.split(",") for route, table, names in lines}


def rows_of(response):
    return list(csv.DictReader(StringIO(response.content.decode("utf-8-sig"))))


def exported(client, path, table=MAIN_TABLE):
    response = client.get(changed(path, csv=table))
    assert response["Content-Type"].startswith("text/csv"), (path, table)
    return rows_of(response)
