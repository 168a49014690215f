"""A rule puts one-job runners on nodes, which are then judged as machines."""

import pytest

from dashboards.findings.models import Problem
from dashboards.queue.health import SuspectDays
from dashboards.queue.models import NodeJob
from dashboards.queue.nodes import node_of
from ingest import settings_file
from ingest.errors import UserError
from ingest.models import Run
from tests.support.building import ago, report, suite

RULE = "[[nodes]]\npattern = '^(node\\d)-'"


def rules(text):
    return settings_file.parse(f"[[nodes]]\n{text}".encode())["nodes"]


def suspects():
    return {each["name"]: each["suspect"] for each in report("runners")["runners"]}


@pytest.mark.parametrize(
    ("rule", "runner", "node"),
    [
        (r"pattern = '^(gpu-\d+)-runner-'", "gpu-07-runner-x8k2p", "gpu-07"),
        (r"pattern = ' ^(gpu-\d+)- '", "GPU-07-x", "GPU-07"),
        (r"pattern = '^(gpu-\d+)-'", "cpu-07-x", ""),
        (r"pattern = '^(a|b)-(?P<node>\w+)-'", "a-host1-x", "host1"),
        ("pattern = '(?P<rack>r\\d)n(\\d)'\nname = '{rack}/node {2}'", "pod-r1n4-x", "r1/node 4"),
        ("pattern = '^big-'\nname = 'the big one'", "big-123", "the big one"),
        ("pattern = '^(\\d+)?x'\nname = 'rack {1}'", "x", ""),
        ("pattern = '^(\\d+)?x'\n[[nodes]]\npattern = '(x)'", "x", "x"),
        (r"pattern = '^(\w+)'", "GitHub Actions 12", ""),
    ],
)
def test_a_rule_names_the_node(rule, runner, node):
    assert node_of(runner, rules(rule)) == node


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("pattern = '(gpu'", "nodes[1].pattern: it is no RE2 regular expression (missing )"),
        ("pattern = '(?=x)(a)'", "no RE2 regular expression"),
        ("pattern = 'gpu-*'", "round brackets"),
        ("pattern = ''", "give a regular expression"),
        ('pattern = "\\b(gpu)"', "single quotes"),
        ("pattern = '(a)(b)'", "several groups"),
        ("pattern = '(a)'\nname = '{2}'", "only the pattern's groups: {1}"),
        ("pattern = '(a)'\nname = '{}'", "only the pattern's groups"),
        ("pattern = '(a)'\nname = '{1.upper}'", "only the pattern's groups"),
        ("pattern = '(a)'\nname = '{1'", "brace without its partner"),
        ("pattern = '(a)'\nname = '$1'", "in braces"),
        ("pattern = '(a)'\nname = '\\1'", "in braces"),
        ("pattern = '(a)'\nnode = 'x'", "nodes[1].node: there is no such setting"),
    ],
)
def test_a_bad_rule_says_what_is_wrong(rule, said):
    with pytest.raises(UserError) as error:
        rules(rule)
    assert said in str(error.value)


def test_single_brackets_are_explained():
    with pytest.raises(UserError, match="double brackets"):
        settings_file.parse(b"[nodes]\npattern = '(a)'")


def test_a_rule_finds_a_bad_node_in_stored_history_and_can_be_taken_back(project, client, configure):
    for hour in range(1, 25):
        failing = {"test_b": "ValueError: garbage"} if hour % 2 else None
        run = project.push(ago(hours=3 * hour), suite(failing), runner=f"node{hour % 2}-pod-{hour}")
        if failing:
            project.rerun(run, suite(), runner=f"node2-again-{hour}")
    project.pull(ago(hours=4), suite({"test_b": "ValueError: garbage"}), runner="node1-pod-0")
    project.sync()
    assert suspects() == {}
    assert len(report("flaky")["tests"]) == 1
    assert [each["runners"] for each in report("runners")["pools_without_nodes"]] == [37]
    assert "[[nodes]]" in client.get("/queue/runners").text
    fleets = report("queue")["fleets"]

    configure(RULE)
    project.sync()
    assert suspects() == {"node1": True, "node0": False, "node2": False}
    assert report("flaky")["tests"] == []
    assert report("queue")["fleets"] == fleets
    assert SuspectDays().cover("node1-pod-3", ago(hours=9))
    assert "[[nodes]]" not in client.get("/queue/runners").text
    problem = Problem.objects.get(kind="runner", is_open=True)
    assert (problem.title, problem.diagnosis.cost.runs) == ("node1 fails more than its peers", 13)
    page = client.get("/queue/runner", {"name": "node1"})
    assert "Suspect:" in page.text
    assert client.get(page.context["failed_url"]).context["table"].total == 13
    number = Run.objects.get(event="pull_request").pull_request
    (failure,) = report("triage", "--repo", "acme/trainer", "--pr", number)["failures"]
    assert failure["label"] == "infrastructure"
    assert failure["reason"].startswith("It ran on node1, where")

    configure("")
    project.sync()
    assert suspects() == {}
    assert not NodeJob.objects.exists()
    assert len(report("flaky")["tests"]) == 1
    assert Problem.objects.get(pk=problem.pk).ending == "withdrawn"


def test_long_lived_runners_on_one_node_stay_a_fleet(project, client, configure):
    configure("[[nodes]]\npattern = '^(box)-\\d'")
    for hour in range(1, 10):
        project.push(ago(hours=hour), runner=("box", "box-1", "box-2")[hour % 3])
    project.sync()

    assert [(each["name"], each["jobs"], each["is_node"]) for each in report("runners")["runners"]] == [
        ("box", 9, True)
    ]
    assert [fleet["runners"] for fleet in report("queue")["fleets"]] == [["box", "box-1", "box-2"]]
    page = client.get("/queue/runner", {"name": "box-1"}, follow=True)
    assert client.get(page.context["jobs_url"]).context["table"].total == 9


def test_a_machine_with_one_job_a_day_is_no_one_job_runner(project):
    for day in range(1, 7):
        project.push(ago(day), runner="quiet")
        project.push(ago(day, hours=1), labels=("ubuntu-latest",), runner=f"GitHub Actions {day}")
    project.sync("--logs", "none")
    assert report("runners")["pools_without_nodes"] == []


def test_seldom_used_machines_are_no_one_job_runners(project):
    for day in (1, 2):
        for number in range(6):
            project.push(ago(day, hours=number), runner=f"vm-{number}")
    project.push(ago(3), runner="vm-6")
    project.sync("--logs", "none")
    assert report("runners")["pools_without_nodes"] == []
