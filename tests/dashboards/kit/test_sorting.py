import pytest
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import resolve

from dashboards.kit import pages
from dashboards.kit.reports import sort_keys, value_of
from dashboards.kit.tables import Table
from dashboards.reports import COMMON_FILTERS, REPORTS
from ingest.models import Run
from tests.support.building import ago, suite
from tests.support.pages import crawl, fill

# A benchmark's status sorts by how pressing it is.
NOT_ALPHABETICAL = {"status"}


def tables_of(response):
    return getattr(response, "tables", [])


def keeping_tables(render):
    def render_and_keep(request, template, context, status=200):
        response = render(request, template, context, status=status)
        response.tables = [value for value in context.values() if isinstance(value, Table)]
        return response

    return render_and_keep


def render_nothing(_request, _template, _context, status):
    return HttpResponse(status=status)


def assert_in_order(values, sort, where):
    """Unknown values come last either way."""
    known = [value for value in values if value is not None]
    assert values[: len(known)] == known, where
    if sort.removeprefix("-") not in NOT_ALPHABETICAL:
        assert known == sorted(known, reverse=sort.startswith("-")), where


def both_ways(keys):
    return [*keys, *(f"-{key}" for key in keys)]


def check_page(client, path, table):
    parameter = "sort" if table.name == "rows" else f"{table.name}_sort"
    address = path + ("&" if "?" in path else "?") + parameter

    assert client.get(f"{address}=nonsense").status_code == 400, address
    for sort in both_ways(sort_keys(table.columns)):
        response = client.get(f"{address}={sort}")
        assert response.status_code == 200, (address, sort)

        rows = next(each.rows for each in tables_of(response) if each.name == table.name)
        assert len(rows) == len(table.rows)
        assert_in_order([value_of(row, sort.removeprefix("-")) for row in rows], sort, (address, sort))


def subject_of(name):
    """Triage alone has to be told what to judge."""
    if name != "triage":
        return {}
    run = Run.objects.filter(conclusion="failure").exclude(pull_request=None).first()
    return {"repo": run.repository.full_name, "pr": run.pull_request}


def check_report(client, name, spec):
    for sort in both_ways(spec.sort_keys):
        response = client.get(f"/api/v1/{name}", {"sort": sort} | subject_of(name))
        assert response.status_code == 200, (name, sort)

        rows = response.json()[spec.rows]
        assert_in_order([row.get(sort.removeprefix("-")) for row in rows], sort, (name, sort))


def test_every_table_sorts_by_every_key_both_ways(project, client, monkeypatch):
    fill(project, "one")
    fill(project, "two")

    monkeypatch.setattr(pages, "render", keeping_tables(render))
    fullest = {}
    for path, response in crawl(client, sorted_too=False).items():
        for table in tables_of(response):
            place = resolve(path.partition("?")[0]).url_name, table.name
            if place not in fullest or len(table.rows) > len(fullest[place][1].rows):
                fullest[place] = path, table
    assert len(fullest) > 20

    # The crawl has drawn every table, and drawing takes most of the time.
    monkeypatch.setattr(pages, "render", keeping_tables(render_nothing))
    for path, table in fullest.values():
        check_page(client, path, table)
    for name, spec in REPORTS.items():
        check_report(client, name, spec)


@pytest.mark.parametrize("path", ["/flaky/jobs", "/api/v1/flaky-jobs", "/api/v1/nightly"])
def test_a_key_of_another_table_is_refused_even_with_no_rows(db, home, client, path):
    response = client.get(f"{path}?sort=on_default")
    assert response.status_code == 400
    assert "use one of" in response.text


def test_every_route_takes_every_filter_and_marks_those_that_it_ignores(project, client):
    project.pull(ago(1), suite({"test_a": "KeyError"}))
    project.sync()
    routes = client.get("/api/v1/openapi.json").json()["paths"]
    ignored = {}
    for name in REPORTS:
        parameters = routes[f"/api/v1/{name}"]["get"]["parameters"]
        assert {each["name"] for each in parameters} >= {
            "repo",
            "since",
            "q",
            "sort",
            "limit",
            "offset",
            *COMMON_FILTERS,
        }
        assert (
            client.get(f"/api/v1/{name}", dict.fromkeys(COMMON_FILTERS, "open") | subject_of(name)).status_code == 200
        )
        ignored[name] = {each["name"] for each in parameters if each.get("deprecated")}

    assert ignored["flaky"] == {"category"}
    assert ignored["runners"] == set(COMMON_FILTERS)
    assert ignored["summary"] == {"q", "sort", "limit", "offset", *COMMON_FILTERS}
