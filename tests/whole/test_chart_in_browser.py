"""Where a chart's labels end up, which only real Chromium can tell."""

from urllib.parse import urlsplit

import pytest
from django.contrib.staticfiles import finders
from playwright.sync_api import expect, sync_playwright

from tests.support.benchmarks import import_history
from tests.support.building import report
from tests.support.programs import require
from tests.whole.test_browser import QUIET

pytestmark = pytest.mark.slow
SITE = "http://127.0.0.1:9"  # never reached: the test answers every request itself
CROWDED = [*[10] * 300, *(level for level in (12, 10, 13, 15, 18, 21, 25) for _ in range(12)), *[30] * 300]
BOXES = "labels => labels.map(label => label.getBoundingClientRect().toJSON()).sort((a, b) => a.left - b.left)"


def test_crowded_labels_stand_apart_at_any_width_and_open_their_change(project, client, tmp_path):
    project.sync()
    import_history(tmp_path, CROWDED)
    (series,) = report("benchmarks")["series"]
    shown = client.get(f"/benchmarks/{series['id']}").text

    def answer(route):
        path = urlsplit(route.request.url).path
        if path.startswith("/static/"):
            route.fulfill(path=finders.find(path.removeprefix("/static/")))
        else:
            route.fulfill(body=shown, content_type="text/html")

    with sync_playwright() as playwright:
        program = require("chromium", "chromium-browser", "google-chrome")
        page = playwright.chromium.launch(executable_path=program, args=QUIET).new_page()
        page.route("**/*", answer)
        page.goto(SITE)
        labels = page.locator(".annotation-text")
        for width in (1280, 375):
            page.set_viewport_size({"width": width, "height": 900})
            page.wait_for_function(f"""() => {{
                const chart = document.querySelector(".chart");
                const boxes = ({BOXES})([...chart.querySelectorAll(".annotation-text")]);
                return chart._fullLayout?.width === chart.clientWidth && boxes.length >= 3
                    && boxes.every((box, place) => box.left >= (boxes[place - 1]?.right ?? 0) && box.right <= {width});
            }}""")

        labels.first.click(force=True)
        expect(page).to_have_url(SITE + series["changes"][-1]["path"])
