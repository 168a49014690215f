"""What every table promises. They are found by walking the pages, so a new one is held to the same."""

import html
import re
from urllib.parse import urljoin, urlsplit

import pytest

from dashboards.kit.reports import sort_keys, value_of
from dashboards.reports import COMMON_FILTERS, REPORTS
from ingest.models import Job, Run, Signature, Test
from tests.support.building import ago, command, suite
from tests.support.pages import MARKUP, fill
from tests.support.tables import (
    NOWHERE,
    changed,
    charts_in,
    every_table,
    exported,
    filters_in,
    keep_tables,
    released_columns,
    rows_of,
    tiles_in,
)

# In the API, a benchmark's status sorts by how pressing it is.
NOT_ALPHABETICAL = {"status"}
CARDS = {("problems", "rows"), ("schedule", "legs")}  # lists, which have no headings to mark
OF_NO_REPOSITORY = {
    "digests",
    "queue",
    "queue-now",
    "pool",
    "fleets",
    "fleet",
    "runners",
    "waste",
    "turnaround",
    "reruns",
}
# Their rows are sums, or are on no other page.
WITHOUT_LINKS = {"split", "queue-now", "waste", "turnaround", "reruns", "workflow", "run"}
# Its tiles are the branch's standing, which is the same whichever of its commits are listed.
TILES_OF_THE_WHOLE = {"branch"}
# What a table's CSV must tell, if its rows are of this.
NEEDED = {
    "job_id": {"repository", "workflow"},
    "run_id": {"repository"},
    "test_id": {"repository"},
}
FAILURES = {
    "failures": "signature",
    "failure": "error",
    "flaky": "error",
    "jobs": "error",
    "job": "error",
    "run": "error",
    "problems": "error",
    "alerts": "error",
}


def assert_in_order(values, sort, where):
    """Unknown values come last either way."""
    known = [value for value in values if value is not None]
    assert values[: len(known)] == known, where
    if sort.removeprefix("-") not in NOT_ALPHABETICAL:
        assert known == sorted(known, reverse=sort.startswith("-")), where


def both_ways(keys):
    return [*keys, *(f"-{key}" for key in keys)]


def check_sorting(client, found):
    sort_by = found.parameter("sort")
    assert client.get(changed(found.path, **{sort_by: "nonsense"})).status_code == 400, found
    for sort in both_ways(sort_keys(found.table.columns)):
        response = client.get(changed(found.path, **{sort_by: sort}))
        assert response.status_code == 200, (found, sort)

        table = response.tables[found.table.name]
        assert len(table.rows) == len(found.table.rows)
        assert_in_order([table.paging.rank_of(row) for row in table.rows], sort, (found, sort))


def check_default_order(found):
    table = found.table
    for drawn in re.findall(r"<table.*?</table>", found.page.text, re.S):
        assert drawn.count("aria-sort=") == 1, found

    if (found.route, table.name) not in CARDS and "sort=" not in found.path:
        [marked] = [header for header in table.headers() if header.order]
        assert marked.order == marked.column.default_order, found
        rank = marked.column.rank or (lambda row: value_of(row, marked.column.name))
        assert_in_order([rank(row) for row in table.rows], table.paging.sort, found)


def check_charts_ignore_order(client, found):
    pictures = charts_in(found.page), tiles_in(found.page)
    if not any(pictures):
        return

    first = sort_keys(found.table.columns)[0]
    for name, value in [("sort", first), ("sort", f"-{first}"), ("page", 2)]:
        page = client.get(changed(found.path, **{found.parameter(name): value}))
        assert (charts_in(page), tiles_in(page)) == pictures, (found, name, value)


def check_empty_filter(client, found, name):
    path = changed(found.path, **{name: NOWHERE})
    page = client.get(path)
    [(_said, clear)] = re.findall(r'matches the filter(.*?)<a href="([^"]*)">Clear the filter', page.text, re.S)
    assert charts_in(page) == [] or found.route == "job", path
    assert tiles_in(page) == [] or found.route in {"job", *TILES_OF_THE_WHOLE}, path

    cleared = urljoin(path, html.unescape(clear))
    assert NOWHERE not in cleared
    assert client.get(cleared).tables[found.table.name].total >= found.table.total, path


def check_csv(client, found, released):
    # The page is no part of what is asked for.
    response = client.get(changed(found.path, csv=found.table.name, **{found.parameter("page"): 2}))
    rows = rows_of(response)
    assert len(rows) >= found.table.total, found

    name = re.fullmatch(r'attachment; filename="ciwatch_([\w-]+)\.csv"', response["Content-Disposition"])[1]
    assert re.search(r"_acme-\w+_(as-of|all-time-to|[-\d]{10}-to)-[-\d]{10}$", name), found
    if not rows:
        return

    columns = list(rows[0])
    is_setting = found.path.startswith("/settings")
    old = released.get((found.route, found.table.name), [])
    assert columns[: len(old)] == old, found

    assert "repository" in columns or is_setting or found.route in OF_NO_REPOSITORY, found
    assert all(NEEDED[name] <= set(columns) for name in NEEDED if name in columns), found
    if found.route in FAILURES and found.table.name == "rows":
        assert FAILURES[found.route] in columns, found

    links = [row[name] for row in rows for name in columns if name.endswith("url") and row[name]]
    assert links or is_setting or found.route in WITHOUT_LINKS or "job_url" in columns, found
    assert all(link.startswith("http") for link in links), found
    if links and urlsplit(links[0]).netloc == "testserver":
        assert client.get(links[0]).status_code == 200, found

    for column in found.table.columns:
        if column.numeric:
            for value in filter(None, (row[column.name] for row in rows)):
                assert re.fullmatch(r"-?[\d.]+(e-?\d+)?|\d{4}-\d\d-\d\d(T[\d:.+]+)?", value), (found, column.name)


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


def test_every_table_keeps_its_promises(project, client, monkeypatch, slack, smtp):
    """One test, since filling the pages and finding the tables takes most of the time."""
    fill(project, "one")
    fill(project, "two")
    client.post(f"/tests/{Test.objects.first().pk}/quarantine", {"action": "quarantine", "note": "It flakes"})
    monkeypatch.setenv("CIWATCH_DIGEST_TO", "team@example.com")
    command("digest")

    keep_tables(monkeypatch)
    tables = every_table(client)
    assert len([found for found in tables if found.table.rows]) > 35

    filtered = []
    for found in tables:
        check_default_order(found)
        check_charts_ignore_order(client, found)
        if found.table.name == "rows" and found.table.rows:
            for name in filters_in(found.page):
                check_empty_filter(client, found, name)
                filtered.append((found.route, name))
    assert len(filtered) > 20

    keep_tables(monkeypatch, draws=False)
    released = released_columns()
    for found in tables:
        check_sorting(client, found)
        check_csv(client, found, released)
    for name, spec in REPORTS.items():
        check_report(client, name, spec)


def failed_jobs_in_chart(page):
    [chart] = charts_in(page)
    return sum(sum(trace["y"]) for trace in chart["data"])


def test_charts_and_tiles_count_what_the_filter_leaves(project, client):
    for hours, error in enumerate(["KeyError: apple", "KeyError: apple", "ValueError: pear"], 1):
        project.pull(ago(hours=hours), suite({"test_a": error}))
    project.pull(ago(hours=5), suite())
    project.sync()

    assert [failed_jobs_in_chart(client.get("/failures", {"q": q})) for q in ("", "apple", "pear")] == [3, 2, 1]

    failed = client.get("/pulls/turnaround?state=failed").context["report"]
    assert (failed.failure.pushes, failed.green.pushes) == (3, 0)
    assert client.get("/api/v1/turnaround?state=failed").json()["green"]["pushes"] == 1


def test_a_csv_has_the_rows_and_the_text_that_its_page_cuts(project, client, monkeypatch):
    monkeypatch.setattr("dashboards.failures.detail.RECENT_JOBS", 2)
    error = "KeyError: " + "long " * 60 + "end"
    for hours in (1, 2, 3):
        project.push(ago(hours=hours), suite({"test_a": error}))
    project.sync()

    path = f"/failures/{Signature.objects.get().pk}"
    assert client.get(path).context["table"].total == 2
    assert {int(row["job_id"]) for row in exported(client, path)} == set(Job.objects.values_list("pk", flat=True))
    assert exported(client, f"/jobs/{Job.objects.first().pk}")[0]["error"] == error


@pytest.mark.parametrize("name", [MARKUP + "\r\nSet-Cookie: a=b/../", "测试" * 200])
def test_a_files_name_is_plain_whatever_its_page_is_called(project, client, name):
    project.remote.run(project.remote.workflow(name), "push", ago(1), [project.job(ago(1), suite())])
    project.sync("--logs", "none")
    header = client.get(f"/runs/{Run.objects.get().pk}?csv=rows")["Content-Disposition"]
    assert re.fullmatch(r"""attachment; filename(="|\*=utf-8'')ciwatch_[\w%-]+\.csv"?""", header, re.ASCII)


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
