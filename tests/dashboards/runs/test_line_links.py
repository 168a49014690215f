"""A link to any line of a log opens at it."""

from io import BytesIO

import pytest
from lxml import html

from ciwatch.demo.world import Step
from dashboards.runs import excerpt
from ingest.models import Job
from tests.support.building import ago


def test_every_line_has_its_place_and_is_marked_and_unfolded(project, client):
    project.push(ago(1), Step("Build", 9, ["##[group]Compile", "cc a.c", "##[endgroup]", "done"]))
    project.sync()
    job = Job.objects.get()

    for number in range(1, job.log_lines + 1):
        page = html.fromstring(client.get(f"/jobs/{job.pk}/log?line={number}").text)
        (line,) = page.xpath(f"//*[@id='L{number}']")
        assert "chosen" in line.classes or number == 1
        assert not line.xpath("ancestor::details[not(@open)]") or line.tag == "summary"


@pytest.mark.parametrize(("line", "is_open"), [(1, False), (2, True), (4, False)])
def test_a_place_that_is_only_looked_at_is_unfolded_too(line, is_open):
    log = BytesIO(b"##[group]Compile\ncc a.c\n##[endgroup]\ndone\n")
    assert excerpt.window(log, excerpt.Focus(line)).groups[0].open is is_open
