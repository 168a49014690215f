"""Of `shard 1` and `shard 2`, the stored name keeps only a wildcard, which no page shows bare."""

from ciwatch.demo.world import Step
from ingest.models import Test as StoredTest
from ingest.parsers.patterns import Pattern
from tests.support.building import ago, command, suite

BARE = Pattern(r"(?:>|[/·] )\s*\*\s*(?:<|[/·] )")


def test_no_page_shows_a_bare_wildcard(project, client):
    for day in (1, 2, 3):
        flaked = project.push(ago(day), suite({"test_b": "KeyError: 1"}), name="shard 1")
        project.rerun(flaked, suite(), name="shard 1")
        full = project.push(
            ago(day, hours=2), Step("Build", 600, ["No space left on device"], "failure"), name="shard 2"
        )
        project.rerun(full, Step("Build", 600), name="shard 2")
    project.sync()

    test_id = StoredTest.objects.get(name__endswith="test_b").pk
    for path in ("/flaky/jobs", "/flaky/slow", "/queue/waste", f"/tests/{test_id}"):
        text = client.get(path).text
        assert "shard *" in text, path
        assert not BARE.search(text), path
    for name in ("flaky-jobs", "waste"):
        assert "shard *" in command("report", name)
