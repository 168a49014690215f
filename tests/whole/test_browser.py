"""The demo in real Chromium. Every page that is seen is checked for errors, empty charts, overflow and axe findings."""

import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from ciwatch.demo.projects import quant_kit
from ciwatch.demo.server import SimulatedGitHub
from ciwatch.demo.world import World
from tests.support import building
from tests.support.pages import MARKUP, fill
from tests.support.processes import Installation
from tests.support.programs import require

pytestmark = pytest.mark.slow
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
OTHER_PAGES = (
    "/failures /flaky/jobs /flaky/slow /queue/now /queue/fleets /queue/waste /queue/runners /queue/pool?pool=V100"
)
OTHER_PAGES += (
    " /queue/runner?name=v100-2 /jobs /benchmarks/compare?head=130 /repos/simulated/parallel-nlp/pull/130 /status"
)
OTHER_PAGES += (
    " /pulls /pulls/turnaround /branch /alerts /digests /digests/preview /definitions /search?q=llama /accounts/login/"
)
OTHER_PAGES += " /reruns /bisections"
# What must be seen without scrolling sideways: each cell of a table, but of the branch's grid only a commit's own
# state, and the right end of each strip, where the newest is.
OUT_OF_SIGHT = """() => {
  const box = (element) => element.getBoundingClientRect();
  const cells = document.querySelectorAll("main table:not(.commits) :is(td, .badge), .commits th .badge");
  const newest = [...document.querySelectorAll(".strip")].map((strip) =>
    getComputedStyle(strip).flexDirection === "row-reverse" ? strip.firstElementChild : strip.lastElementChild);
  return [...cells, ...newest.filter(Boolean)].filter((element) => {
    const frame = box(element.closest(".strip, .scroll, main"));
    const { left, right, width } = box(element);
    return width && (right > Math.min(frame.right, innerWidth) + 1 || left < frame.left - 1);
  }).map((element) => element.outerHTML.slice(0, 200));
}"""
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    path = require("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture(scope="module")
def demo(browser, tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("demo")) as ciwatch:
        ciwatch.serve("demo")
        ciwatch.wait_until_idle(runs=800)
        yield ciwatch


class Visit:
    def __init__(self, browser, url, width=1280, scheme="light"):
        self.page = browser.new_page(base_url=url, viewport={"width": width, "height": 900}, color_scheme=scheme)
        self.errors, self.requested, self.url = [], [], url
        self.page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        self.page.on("pageerror", self.errors.append)
        self.page.on("dialog", self.errors.append)
        self.page.on("request", lambda request: self.requested.append(request.url))

    def open(self, path):
        self.page.goto(path)
        return self.checked()

    def follow(self, text):
        self.page.locator("main a", has_text=text).first.click()
        self.page.wait_for_load_state()
        return self.checked()

    def checked(self):
        for chart in self.page.locator(".chart").all():
            expect(chart.locator(".point, .hm image").first).to_be_attached()
        assert self.page.evaluate("document.documentElement.scrollWidth - innerWidth") <= 0, self.page.url
        violations = Axe().run(self.page).response["violations"]
        assert [
            (each["id"], each["nodes"][0]["html"]) for each in violations if each["impact"] in ("serious", "critical")
        ] == [], self.page.url
        assert self.errors == []
        assert [url for url in self.requested if not url.startswith((self.url, "data:", "blob:"))] == []
        return self.page.locator("body")


@pytest.fixture(params=[(1280, "light"), (375, "dark")], ids=["desktop", "phone"])
def visit(request, browser, demo):
    visit = Visit(browser, demo.url, *request.param)
    yield visit
    visit.page.close()


def test_from_a_red_nightly_to_the_changed_package_to_the_log_line(visit):
    visit.open("/")
    assert not any("plotly" in url for url in visit.requested)
    visit.open("/nightly")
    expect(visit.follow("nv-chat")).to_contain_text("transformers 4.45.2 → 4.46.0")
    visit.follow("Open the log at line")
    expect(visit.page.locator(".chosen")).to_contain_text("AttributeError")
    expect(visit.page.locator(".chosen")).to_be_in_viewport()
    visit.follow("The job")
    expect(visit.follow("nv-chat #")).to_contain_text("Waiting and running")


def test_from_today_to_a_problem_its_mute_and_its_undo(visit):
    visit.open("/?all=1")
    problem = visit.follow("nv-chat")
    expect(problem.locator(".error-line")).to_contain_text("AttributeError")
    expect(problem.locator(".log .evidence").first).to_be_visible()
    expect(problem).to_contain_text("transformers 4.45.2 → 4.46.0")

    visit.page.get_by_role("button", name="Mute…").click()
    visit.page.get_by_role("button", name="Tomorrow").click()
    visit.checked()
    visit.page.get_by_role("button", name="Mute", exact=True).click()
    expect(visit.page.locator(".confirmation")).to_contain_text("Muted until")

    listed = visit.open("/problems?state=muted").locator(".problems > li", has_text="nv-chat")
    listed.get_by_role("button", name="Undo").click()
    expect(visit.page.locator(".confirmation")).to_contain_text("No longer muted")


def test_from_a_flaky_test_to_its_evidence(visit):
    visit.open("/flaky")
    expect(visit.follow("test_all_reduce_overlap")).to_contain_text("It passed when the job was run again")
    visit.follow(re.compile("^failure$"))
    expect(visit.page.locator(".chosen")).to_contain_text("Watchdog")


def test_from_the_queue_to_what_if(visit):
    visit.open("/queue")
    expect(visit.follow("See what if")).to_contain_text("would cut the mean wait")


def test_from_a_slow_workflow_to_a_balanced_split_and_a_runs_critical_path(visit):
    visit.open("/workflows")
    expect(visit.follow("E2E")).to_contain_text("Split “multicard” in two")
    expect(visit.follow("See a balanced split")).to_contain_text("In 2 parts")
    visit.page.go_back()
    expect(visit.follow("A typical run")).to_contain_text("along this critical path")


def test_from_the_branchs_grid_to_an_error_by_keyboard(visit):
    page = visit.open("/branch?repo=simulated/npu-serve")
    expect(page).to_contain_text("main is red")
    cell = page.locator("table a[aria-label*='rope.h']").first
    cell.focus()
    assert "rope.h" in cell.evaluate("cell => getComputedStyle(cell, '::after').content")
    visit.page.keyboard.press("Enter")
    expect(visit.page).to_have_url(re.compile(r"/jobs/\d+"))


def test_from_a_regression_to_its_commit_and_a_points_run(visit):
    visit.open("/benchmarks")
    visit.follow("attention[2048]")
    expect(visit.page.locator(".card", has_text="What changed on")).to_contain_text("Check for NaN only in debug mode")
    point = visit.page.locator(".chart .point").nth(30)
    point.scroll_into_view_if_needed()
    box = point.bounding_box()
    visit.page.mouse.move(box["x"] + 2, box["y"] + 2)
    expect(visit.page.locator(".hovertext")).to_be_attached()
    visit.page.mouse.click(box["x"] + 3, box["y"] + 3)
    expect(visit.page).to_have_url(re.compile(r"/runs/\d+"))


def test_the_other_pages(visit):
    for path in OTHER_PAGES.split():
        assert visit.open(path).locator("h1").count() == 1


def test_on_a_phone_no_table_hides_a_cell_and_no_strip_its_newest(browser, demo):
    """The pages are found by following links, one of each shape."""
    page = browser.new_page(base_url=demo.url, viewport={"width": 390, "height": 844})
    page.route("**/*.js*", lambda route: route.abort())  # charts and refreshes take time, and move nothing
    waiting, shapes, seen = ["/"], {"/"}, Counter()
    while waiting:
        page.goto(waiting.pop(0))
        assert page.evaluate(OUT_OF_SIGHT) == [], page.url
        seen.update(tables=page.locator(".stacked, .fitted").count(), strips=page.locator(".strip").count())
        for link in page.eval_on_selector_all("a[href^='/']", "links => links.map(a => a.pathname + a.search)"):
            shape = re.sub(r"/repos/.*?/.*?/|\w*\d\w*", "N", urlsplit(link).path)
            if shape not in shapes and not shape.startswith(("/api", "/files", "/accounts")) and "." not in shape:
                shapes.add(shape)
                waiting.append(link)
    page.close()
    assert seen["tables"] > 25
    assert seen["strips"] > 10


def test_a_break_is_bisected_to_its_commit_and_its_runs_stay_out_of_the_streak(browser, demo):
    def nights():
        (nightly,) = [each for each in demo.api("nightly")["nightlies"] if each["workflow"] == "GPU tests"]
        return nightly["streak"], nightly["pass_rate"]

    before = nights()
    visit = Visit(browser, demo.url, width=375)
    visit.open("/problems")
    expect(visit.follow("GPU tests failed")).to_contain_text("packing.py")
    visit.page.get_by_role("button", name="Bisect…").click()
    expect(visit.page.locator("main")).to_contain_text("Nothing is spent until it is started.")
    expect(visit.checked()).to_contain_text("GPU-hours a run")

    visit.page.locator("form.budget button").click()
    expect(visit.page.get_by_label("Result")).to_contain_text(quant_kit.BREAKING.title, timeout=300_000)
    visit.checked()
    expect(visit.follow("Problem ")).to_contain_text("It began with")
    assert nights() == before
    visit.page.close()


def test_the_keyboard_the_theme_and_the_offline_api_docs(browser, demo):
    visit = Visit(browser, demo.url)
    visit.open("/queue")
    visit.page.select_option("[name=repo]", "simulated/zero-chat")
    visit.page.wait_for_url(re.compile("repo=simulated"))
    visit.page.click("#theme")
    visit.page.keyboard.type("/v100-2\n")
    expect(visit.page.locator("main").get_by_role("link", name="v100-2", exact=True)).to_be_visible()
    assert visit.page.evaluate("document.documentElement.dataset.theme") == "dark"
    visit.page.goto("/api/v1/docs")
    expect(visit.page.locator("body")).to_contain_text("/api/v1/flaky")
    assert (visit.errors, {urlsplit(url).netloc for url in visit.requested} - {""}) == ([], {urlsplit(demo.url).netloc})


def test_the_repository_and_the_window_outlast_a_search_a_chart_and_back(browser, demo):
    def asked():
        query = parse_qs(urlsplit(page.url).query)
        return [query.get(name, [""])[0] for name in ("repo", "since", "until")]

    def choose(label, value):
        with page.expect_navigation():
            page.get_by_label(label, exact=True).select_option(value)

    page = Visit(browser, demo.url).page
    today = datetime.now(UTC).date()
    chat, since, until = "simulated/zero-chat", str(today - timedelta(days=9)), str(today - timedelta(days=3))
    page.goto(f"/queue?since={since}&until={until}")
    choose("Repository", chat)
    assert asked() == [chat, since, until]
    choose("Window", "14d")
    assert asked() == [chat, "14d", ""]

    page.go_back()
    expect(page.get_by_label("Window", exact=True)).to_have_value(since)
    page.go_back()
    expect(page.get_by_label("Repository", exact=True)).to_have_value("")
    page.go_forward()
    expect(page.get_by_label("Repository", exact=True)).to_have_value(chat)

    page.fill("#search", "v100-2")
    page.keyboard.press("Enter")
    page.locator("main").get_by_role("link", name="v100-2", exact=True).click()
    page.wait_for_url(re.compile("/queue/runner"))
    assert asked() == [chat, since, until]

    page.get_by_role("link", name="Failures", exact=True).click()
    choose("Category", "test")
    page.go_back()
    expect(page.get_by_label("Category", exact=True)).to_have_value("")

    page.goto(f"/benchmarks?since={since}&until={until}")
    point = page.locator(".chart .point").nth(10)
    point.scroll_into_view_if_needed()
    point.hover(force=True)
    expect(page.locator(".hovertext")).to_be_attached()
    point.click(force=True)
    page.wait_for_url(re.compile(r"/runs/\d+"))
    assert asked() == ["", since, until]
    page.close()


def test_a_page_fills_in_place_and_markup_stays_text_in_charts(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(building, "NOW", datetime.now(UTC).replace(microsecond=0))
    with SimulatedGitHub(World()) as github, Installation(tmp_path, GITHUB_API_URL=github.url) as ciwatch:
        project = building.Project(github, None)
        project.sync = lambda: ciwatch.run("sync", project.remote.full_name)
        ciwatch.serve("web")
        visit = Visit(browser, ciwatch.url)
        visit.open("/queue")
        visit.page.evaluate("window.sameDocument = true")
        jobs = Visit(browser, ciwatch.url)
        expect(jobs.open("/jobs").locator("#subtitle b")).to_have_text("0 jobs")
        fill(project, MARKUP)
        expect(jobs.page.locator("#subtitle b")).not_to_have_text("0 jobs")
        expect(visit.page.locator(".legendtext").first).to_contain_text("<img src=x")
        assert visit.page.evaluate("window.sameDocument")
        for path in ("/flaky", "/benchmarks", "/nightly", "/"):
            expect(visit.open(path)).to_contain_text("<img src=x")
            assert visit.page.locator("main img").count() == 0
