"""From a red job to its new lines, and through a correction, in real Chromium; and what a backup keeps of it."""

from datetime import UTC, datetime

import pytest
import requests
from playwright.sync_api import expect

from ciwatch.demo.server import SimulatedGitHub
from ciwatch.demo.world import World
from tests.support import building
from tests.support.jobs import CHATTER, NEW, failing, passing
from tests.support.processes import Installation
from tests.support.servers import until
from tests.whole.test_browser import Visit, browser  # noqa: F401

pytestmark = pytest.mark.slow
REASON = "shard 7 was left on the old volume"
REASON_LINE = 8  # after the runner's opening, and the echo of the step's script


@pytest.fixture
def served(tmp_path, monkeypatch):
    """An installation, and the address of the later of two jobs that failed alike."""
    monkeypatch.setattr(building, "NOW", datetime.now(UTC).replace(microsecond=0))
    with SimulatedGitHub(World()) as github, Installation(tmp_path, GITHUB_API_URL=github.url) as ciwatch:
        project = building.Project(github, None)
        project.push(building.ago(3), passing())
        for day in (2, 1):
            step = failing()
            step.lines.insert(0, REASON)
            run = project.push(building.ago(day), step)
        ciwatch.run("sync", project.remote.full_name)
        ciwatch.serve("up")
        yield ciwatch, f"/jobs/{run.attempts[0][0].id}"


def press(page, name):
    """Reaches a control with the Tab key alone."""
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.locator(":focus", has_text=name).count():
            with page.expect_navigation():
                page.keyboard.press("Enter")
            return
    raise AssertionError(f"Tab never reaches {name!r}")


def test_the_evidence_the_new_lines_and_a_preview_on_a_desktop_and_a_phone(browser, served):  # noqa: F811
    ciwatch, job = served
    for width, scheme in ((1280, "light"), (375, "dark")):
        visit = Visit(browser, ciwatch.url, width, scheme)
        expect(visit.open(job).locator(".evidence")).to_contain_text(NEW)
        expect(visit.page.locator(".log")).to_contain_text(CHATTER[0])
        expect(visit.follow("Only what is new").locator(".log")).not_to_contain_text(CHATTER[0])
        expect(visit.follow("Open the log at line").locator(".chosen")).to_be_in_viewport()

        visit.page.locator(".line", has_text=REASON).locator("a").click()
        expect(visit.page.locator(".chosen")).to_contain_text(REASON)
        expect(visit.page.locator(".log")).not_to_contain_text(CHATTER[0])
        visit.page.get_by_role("button", name="This line is the cause").click()
        expect(visit.page.locator("main")).to_contain_text("1 other job would change")
        visit.checked()
        visit.page.close()


def test_a_correction_is_made_and_undone_by_keyboard_without_javascript(browser, served):  # noqa: F811
    ciwatch, job = served
    page = browser.new_page(base_url=ciwatch.url, java_script_enabled=False)

    def expect_cause(text):
        until(lambda: ciwatch.get(f"/api/v1{job}").json()["cause"]["text"] == text)
        page.goto(job)
        expect(page.locator(".evidence")).to_contain_text(text)

    page.goto(job)
    press(page, "Mark the right line")
    number = page.locator(".line", has_text=REASON).locator("a").inner_text()
    page.get_by_role("spinbutton").focus()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type(number)
    page.keyboard.press("Tab")
    page.keyboard.type("disk")
    press(page, "This line is the cause")
    press(page, "Apply the correction")

    expect_cause(REASON)
    expect(page.locator("#cause .badge")).to_contain_text("disk")
    press(page, "A correction")
    press(page, "Undo")
    expect(page.locator("main")).to_contain_text("undone")
    expect_cause(NEW)
    page.close()


def test_a_restored_backup_keeps_the_correction_and_the_comparison(served, tmp_path_factory):
    ciwatch, job = served
    with requests.Session() as session:
        session.get(f"{ciwatch.url}{job}/log")
        form = {"line": REASON_LINE, "category": "disk", "csrfmiddlewaretoken": session.cookies["ciwatch_csrf"]}
        session.post(f"{ciwatch.url}{job}/correct", form).raise_for_status()
    until(lambda: ciwatch.get(f"/api/v1{job}").json()["cause"]["text"] == REASON)
    ciwatch.run("backup", "backup.zip")

    with Installation(tmp_path_factory.mktemp("restored")) as restored:
        restored.run("restore", ciwatch.home / "backup.zip")
        restored.run("reparse")
        restored.serve("web")
        assert restored.get(f"/api/v1{job}").json() == ciwatch.get(f"/api/v1{job}").json()
        assert CHATTER[0] not in restored.get(f"{job}?new=1").text
