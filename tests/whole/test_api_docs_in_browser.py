"""The API's own page takes a token and uploads a file, in real Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.processes import Installation
from tests.whole.test_browser import browser  # noqa: F401

pytestmark = pytest.mark.slow
PREPARE = """
from django.utils import timezone
Repository.objects.create(id=1, full_name="acme/shop", since=timezone.now(), added_at=timezone.now())
print(ApiToken.issue("docs", "upload"))
"""


def test_it_authorises_and_uploads(browser, tmp_path):  # noqa: F811
    results = tmp_path / "results.json"
    results.write_text('[{"name": "step", "unit": "ms", "value": 8}]')
    with Installation(tmp_path / "home") as ciwatch, browser.new_page() as page:
        ciwatch.serve("web", "--processes", 1)
        token = ciwatch.run("shell", "-v", "0", "-c", PREPARE).stdout.strip()
        page.set_default_timeout(15_000)
        page.goto(f"{ciwatch.url}/api/v1/docs")

        page.get_by_role("button", name="Authorize", exact=True).click()
        page.locator(".modal-ux input").fill(token)
        page.locator(".modal-ux button.authorize").click()
        page.locator(".modal-ux .btn-done").click()

        upload = page.locator(".opblock", has=page.locator('[data-path="/api/v1/results"]'))
        upload.locator(".opblock-summary-control").click()
        upload.get_by_role("button", name="Try it out").click()
        upload.get_by_placeholder("repo").fill("acme/shop")
        upload.get_by_placeholder("commit").fill("1a2b3c4")
        upload.locator("input[type=file]").set_input_files(results)
        upload.get_by_role("button", name="Execute").click()

        expect(upload.locator(".live-responses-table .response .response-col_status")).to_have_text("201")
        expect(upload.locator(".live-responses-table")).to_contain_text("github-action-benchmark")
