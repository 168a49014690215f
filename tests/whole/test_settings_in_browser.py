"""From a start with nothing set to a channel, a colleague, a priced pool and a rule, in real Chromium with no shell."""

from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from ciwatch.demo.server import SimulatedGitHub
from ciwatch.demo.world import Step, World
from tests.support import building, stand_ins
from tests.support.processes import Installation
from tests.support.servers import until
from tests.whole.test_browser import Visit, browser  # noqa: F401

pytestmark = pytest.mark.slow
TOKEN = "a-token-of-no-known-shape"
PASSWORD = "a long and unusual phrase"


@pytest.fixture
def github(monkeypatch):
    monkeypatch.setattr(building, "NOW", datetime.now(UTC).replace(microsecond=0))
    with SimulatedGitHub(World()) as server:
        server.token = TOKEN
        project = building.Project(server, None)
        project.remote.refused.add("/pulls")
        failing = Step("Train", 60, ["dataset mount /data is stale", "KeyError: 'x'"], "failure")
        for day in (4, 3, 2, 1):
            step = failing if day < 4 else Step("Train", 60)
            project.push(building.ago(day), step, labels=("self-hosted", "v100"))
        yield server


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()


def categories(page):
    return [group["category"] for group in page.request.get("/api/v1/failures").json()["groups"]]


def choose_password(page, link):
    page.goto(urlsplit(link).path)
    page.locator("#id_new_password1").fill(PASSWORD)
    page.locator("#id_new_password2").fill(PASSWORD)
    press(page, "Save and sign in")


def test_a_team_is_set_up_from_the_browser_alone(browser, github, tmp_path):  # noqa: F811
    variables = {"GITHUB_API_URL": github.url, "GITHUB_TOKEN": "", "GH_CONFIG_DIR": str(tmp_path), "CIWATCH_LOGIN": "1"}
    with Installation(tmp_path, **variables) as ciwatch, stand_ins.Slack() as slack:
        ciwatch.serve("up")
        visit = Visit(browser, ciwatch.url)
        page = visit.page
        choose_password(page, ciwatch.output.read_text().partition("one-time link: ")[2].split()[0])

        visit.checked()
        page.get_by_role("textbox", name="GitHub token").fill(TOKEN)
        press(page, "Check and save")
        page.get_by_label("Repository", exact=True).fill(building.NAME)
        press(page, "Check and add")
        expect(visit.checked()).to_contain_text("Without Pull requests read")
        page.get_by_label("Webhook address").fill(slack.url)
        press(page, "Send a test and save")
        assert len(slack.messages) == 1

        page.get_by_role("link", name="Settings", exact=True).click()
        expect(page.locator(".entries")).to_contain_text("up to date")  # with no reload
        visit.checked()

        page.set_viewport_size({"width": 375, "height": 800})
        visit.open("/queue/pool?pool=self-hosted,v100")
        page.get_by_role("button", name="Edit name, size and price").click()
        page.get_by_label("Name", exact=True).fill("V100")
        page.get_by_label("Price of an hour").fill("12.5")
        visit.checked()
        press(page, "Save")
        expect(page.locator("h1")).to_have_text("V100")

        visit.open("/settings/rules")
        page.locator("#cause-rules").get_by_role("link", name="Add").click()
        page.get_by_label("Pattern").fill(r"mount \S+ is stale")
        page.get_by_label("Category").select_option("disk")
        press(page, "Preview")
        expect(visit.checked().locator("#preview")).to_contain_text("disk, at line")
        press(page, "Save")
        until(lambda: categories(page) == ["disk"], pause=0.5)

        visit.open("/settings/people")
        page.get_by_label("Name to sign in with").fill("ann")
        press(page, "Invite")
        colleague = Visit(browser, ciwatch.url).page
        choose_password(colleague, visit.checked().locator("#shown-once").inner_text())
        expect(colleague.get_by_role("link", name="Settings", exact=True)).to_have_count(0)
        assert colleague.goto("/settings").status == 403

        for path in ("channels", "channels/new/email", "digest", "policies", "pools", "changes"):
            body = visit.open(f"/settings/{path}")
        expect(body).to_contain_text("Added the account ann, as viewer")

        visit.open("/settings/repositories")
        page.get_by_role("button", name="Remove…").first.click()
        press(page, "Remove and delete")
        expect(page.locator(".entries")).to_have_text("None yet.")
        assert not any(secret in ciwatch.output.read_text() for secret in (TOKEN, slack.path, "Traceback"))
