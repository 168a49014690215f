"""The manual's recipe for a kind of work, followed."""

from markdown_it import MarkdownIt

from ciwatch.home import ROOT
from ciwatch.pipeline import PIPELINE
from ingest.work import wiring
from tests.support.building import ago, suite


def test_the_recipe_for_a_kind_of_work_runs(project, monkeypatch, caplog):
    tokens = MarkdownIt().parse((ROOT / "docs/architecture.md").read_text())
    (recipe,) = [token.content for token in tokens if token.info == "python" and "WorkKind" in token.content]
    module = {"__name__": "recipe"}
    exec(recipe, module)
    extended = PIPELINE + module["PIPELINE"]
    monkeypatch.setattr(wiring, "_imported", lambda _name: extended)

    project.push(ago(2), suite(), name="green")
    project.push(ago(1), suite({"test_a": "KeyError"}), name="unit tests")
    project.sync()

    assert caplog.messages == ["unit tests is red"]
