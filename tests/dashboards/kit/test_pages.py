import csv
from datetime import timedelta
from io import BytesIO, StringIO

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from ciwatch.demo.world import Step
from dashboards.runs import excerpt
from ingest.events import SeriesChanged
from ingest.models import Job
from ingest.work.wiring import emit
from ingest.work.worker import Worker
from tests.support.building import NOW, ago, command, suite
from tests.support.pages import MARKUP, crawl, fill

LISTS = (
    "/ /nightly /failures /flaky /flaky/jobs /flaky/slow /queue /queue/now /queue/fleets /queue/waste /queue/runners"
)
LISTS += (
    " /benchmarks /jobs /status /alerts /search?q=test /api/v1/flaky /api/v1/nightly /api/v1/queue /api/v1/benchmarks"
)
LISTS += " /problems /api/v1/problems"
LISTS += " /workflows /api/v1/workflows"


@pytest.mark.parametrize("path", ["/", "/flaky", "/queue", "/nightly", "/benchmarks"])
def test_with_no_repository_a_page_says_how_to_add_one(db, home, client, path):
    assert "ciwatch up OWNER/REPO" in client.get(path).text


def test_no_all_clear_while_results_wait_to_be_judged(project, client):
    project.night(0, suite())
    project.sync()
    emit(SeriesChanged(project.remote.id, {1}))
    assert "Nothing so far." in client.get("/").text
    project.sync()
    assert "Nothing needs you." in client.get("/").text


def test_arriving_calm_and_stale(project, client, clock):
    project.night(0, suite())
    command("repo", "add", project.remote.full_name)
    assert "History is still arriving" in client.get("/").text
    project.sync()
    assert "Nothing needs you." in client.get("/").text
    clock.move_to(NOW + timedelta(hours=3))
    assert "last checked 2 hours ago" in client.get("/").text


def test_every_link_works_and_markup_stays_text(project, client):
    fill(project, MARKUP)
    pages = crawl(client)
    assert len(pages) > 60
    shown = {path: page for path, page in pages.items() if "attachment" not in page.get("Content-Disposition", "")}
    assert [path for path, page in shown.items() if "<img src=x" in page.text] == []
    assert "&lt;img src=x" in pages["/flaky"].text
    cells = [
        cell
        for path, page in pages.items()
        if "csv=" in path
        for row in csv.reader(StringIO(page.text))
        for cell in row
    ]
    assert any(cell.startswith("'=") for cell in cells)
    assert not any(cell.startswith("=") for cell in cells)
    assert "\x1b" not in command("report", "runners")


@pytest.mark.parametrize(
    "query", ["since=yesterday", "page=-1", "sort=nonsense", "repo=no/such", "since=9999-01-01", "q=%00&page=1e9"]
)
def test_a_bad_address_is_explained(project, client, query):
    project.push(ago(1), suite({"test_a": "KeyError"}))
    project.sync()
    assert client.get(f"/failures?{query}").status_code == 400
    assert {client.get(f"{path.partition('?')[0]}?{query}").status_code for path in LISTS.split()} <= {200, 400}


def test_the_number_of_queries_does_not_grow_with_the_data(project, client):
    def queries():
        counts = {}
        for path in LISTS.split():
            with CaptureQueriesContext(connection) as captured:
                assert client.get(path).status_code == 200
            counts[path] = len(captured)
        return counts

    fill(project, "one")
    before = queries()
    for name in ("two", "three"):
        fill(project, name)
    assert queries() == before
    assert max(before.values()) <= 30


def test_tables_sort_and_page(project, client):
    for n in range(60):
        project.push(ago(hours=n + 1), wait_s=n)
    project.sync("--logs", "none")
    assert [row.wait_s for row in client.get("/jobs?sort=-wait_s&page=2").context["table"].rows] == list(
        range(9, -1, -1)
    )
    assert len(client.get("/jobs?csv=rows").text.splitlines()) == 61


def test_a_log_can_be_fetched_on_request_and_opens_at_its_cause(project, client):
    project.push(ago(1), Step("Train", 9, ["step"] * 3000 + ["\x1b[31mValueError: <late>\x1b[0m"], "failure"))
    project.sync("--logs", "none")
    job = Job.objects.get().pk
    client.post(f"/jobs/{job}/fetch-log")
    Worker().drain()
    page = client.get(f"/jobs/{job}/log").text
    assert 'class="line chosen evidence" id="L3008"' in page
    assert '<span class="c1">ValueError: &lt;late&gt;</span>' in page
    assert "?line=3008#L3008" in client.get(f"/jobs/{job}/log?q=valueerror").text


@pytest.mark.parametrize("line", [1, 200, 10_400, 10_500, 20_971, 29_999])
def test_a_window_has_the_right_lines_across_blocks(line):
    window = excerpt.window(BytesIO(b"".join(b"%099d\n" % n for n in range(1, 30_001))), excerpt.Focus(line))
    assert window.first <= line <= window.last
    assert [int(each.html) for each in window.groups[0].lines] == list(range(window.first, window.last + 1))
