"""The manual's recipe for a new runner works as it is written."""

from io import BytesIO
from pathlib import Path

from ingest.parsers.logs import read_log, runners

MANUAL = Path(__file__).parents[4] / "docs" / "architecture.md"


def test_the_example_reads_a_log(monkeypatch):
    recipe = MANUAL.read_text().partition("**A test runner.**")[2]
    example = recipe.partition("```python")[2].partition("```")[0]
    module = {}
    exec(example, module)
    monkeypatch.setattr(runners, "RUNNERS", (*runners.RUNNERS, module["ShopReader"]))

    log = b"#7 1.25 BROKE adds_tax\n#7 1.26   119 is not 120\n#7 1.30 4 held, 1 broke\n"
    (session,) = read_log(BytesIO(log)).sessions

    assert session.complete
    assert session.counts["passed"] == 4
    assert [(test.id, test.error.text) for test in session.tests] == [("adds_tax", "119 is not 120")]
