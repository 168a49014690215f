"""Editing ciwatch.toml while ciwatch runs."""

from datetime import timedelta

from ciwatch.demo.world import Step
from ingest.models import Run
from ingest.work.worker import Worker
from tests.support.building import ago, report

RULE = "[[rules.cause]]\npattern = 'licence seat'\ncategory = 'network'\n"


def work():
    Worker(rests=False).drain(periodic=True)


def categories():
    return [group["category"] for group in report("failures")["groups"]]


def test_a_new_rule_is_applied_to_stored_logs_and_undone_with_no_request_for_them(project, configure):
    project.push(ago(1), Step("Build", 9, ["no licence seat is free", "Error: giving up"], "failure"))
    project.sync()
    before = categories()

    configure(RULE)
    work()
    assert categories() == ["network"] != before

    configure("")
    work()
    assert categories() == before
    assert len(project.asked("/logs")) == 1


def test_a_comment_is_no_change(project, configure):
    configure(RULE)
    project.push(ago(1), Step("Build", 9, ["no licence seat is free"], "failure"))
    project.sync()
    work()

    configure(f"# For the simulator's licence server.\n{RULE}")

    assert Worker().drain(periodic=True) == 0


def test_a_mistake_in_a_first_file_leaves_the_defaults_in_force(project, configure, client, clock):
    project.push(ago(1))
    project.sync()

    configure("time_zone = ")
    project.push(ago(minutes=10))
    clock.shift(timedelta(minutes=2))
    work()

    assert Run.objects.count() == 2
    assert client.get("/").status_code == 200
    assert "the defaults are still in force" in client.get("/status").text
