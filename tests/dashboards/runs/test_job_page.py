import pytest
from django.utils.html import strip_tags

from ciwatch.demo.world import Step
from tests.support.building import ago


@pytest.mark.parametrize(("node", "shown"), [("gpu-7", ["gpu-7"]), ("rack-2", ["gpu-7", "rack-2"])])
def test_the_host_is_named_only_when_it_differs_from_the_runner(project, client, node, shown):
    run = project.push(ago(1), Step("Work", 9, [f"Machine name: '{node}'"]), runner="gpu-7")
    project.sync()

    page = client.get(f"/jobs/{run.attempts[-1][0].id}").text
    machine = page.partition("<dt>machine</dt>")[2].partition("</dd>")[0]
    assert strip_tags(machine).split() == shown
