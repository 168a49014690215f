import pytest

from ciwatch.demo.world import Step
from dashboards.findings.models import Problem


@pytest.mark.parametrize(("logs", "is_said"), [("none", False), ("all", True)])
def test_only_a_log_that_was_read_is_said_to_show_nothing(project, client, logs, is_said):
    project.night(2)
    project.night(1, Step("Work", 60, [], "failure"))
    project.sync("--logs", logs)

    page = client.get(f"/problems/{Problem.objects.get(kind='nightly').pk}").text
    assert ("Nothing in its log stands out" in page) == is_said
