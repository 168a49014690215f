"""What is not known, or is left out, must not read as fine or as absent."""

import re

from tests.support.building import ago, command, report, suite


def test_a_digest_with_no_tests_or_results_does_not_say_that_all_is_well(project):
    project.push(ago(2))
    project.sync()
    assert command("digest", "--dry-run").count("Not known") == 3

    project.push(ago(1), suite())
    project.sync()
    assert "No test flaked" in command("digest", "--dry-run")


def test_a_runner_with_too_few_jobs_to_be_judged_is_still_found(project, client):
    project.push(ago(2), runner="seldom-7")
    project.sync()
    assert "that takes 3 jobs in the last 90 days" in client.get("/queue/runners").text
    assert client.get("/queue/runner?name=seldom-7").url == "/jobs?runner=seldom-7"
    assert "/jobs?runner=seldom-7" in str(client.get("/search?q=seldom-7").serialize())
    assert client.get("/queue/runner?name=never").status_code == 404


def test_a_run_that_a_comment_started_is_not_counted_as_the_branch_that_it_names(project):
    failing = suite({"test_a": "KeyError: 'chunk'"})
    project.push(ago(2), failing)
    project.remote.run(project.ci, "issue_comment", ago(1), [project.job(ago(1), failing)])
    project.sync()

    (group,) = report("failures", "--search", "chunk")["groups"]
    branches = {place["name"]: place["jobs"] for place in group["match"]["branches"]}
    assert branches == {"main": group["on_default"], "main (issue_comment)": 1}


def test_the_definitions_link_to_no_page_that_is_not_served(db, home, client):
    text = client.get("/definitions").text
    assert "in the manual’s suspects.md" in text
    assert re.findall(r'href="[^"#/][^"]*"', text) == []
