"""A machine that has left is suspect no longer, though it was never seen to recover."""

from datetime import timedelta

import pytest

from dashboards.findings.models import Problem
from tests.support.building import NOW, ago, report, suite


@pytest.mark.parametrize("is_node", [False, True])
def test_a_suspect_that_leaves_is_withdrawn_and_its_failures_stay_discounted(project, client, configure, is_node):
    def runner(number, job):
        return f"m{number}-{job}" if is_node else f"m{number}"

    def suspects():
        return [each["name"] for each in report("runners")["runners"] if each["suspect"]]

    configure("[[nodes]]\npattern = '^(m\\d)-'")
    for hour in range(1, 25):
        failing = {"test_b": "ValueError: garbage"} if hour % 2 else None
        run = project.push(ago(hours=3 * hour), suite(failing), runner=runner(hour % 2, hour))
        if failing:
            project.rerun(run, suite(), runner=runner(2, hour))
    for number in range(1, 12):
        project.push(NOW + timedelta(hours=number), suite(), runner=runner(0, 100 + number))
    project.sync(at=NOW + timedelta(days=1))
    assert suspects() == ["m1"]

    project.push(NOW + timedelta(days=5), suite(), runner=runner(0, 200))
    project.sync(at=NOW + timedelta(days=5, hours=1))
    assert suspects() == []
    assert Problem.objects.get(kind="runner").ending == "withdrawn"
    assert report("flaky")["tests"] == []

    page = client.get("/queue/runner", {"name": "m1"}).text
    assert "It has left" in page
    assert "Suspect:" not in page
    assert "cleared" not in page
