"""Polls and scans cost what is new, and no listing holds up another."""

import random
from datetime import timedelta

import pytest

from ciwatch.demo.answers import Answer, refusal
from ciwatch.demo.world import Step
from ingest.models import Artifact, Failure, Repository, Run, Work
from tests.support.building import NOW, ago, command, counted, report, suite

HOUR = timedelta(hours=1)


def skipped_runs(project, count, apart=timedelta(minutes=30), newest=NOW - HOUR):
    return [project.remote.run(project.ci, "issue_comment", newest - n * apart, []) for n in range(count)]


def wheels(project, at, count):
    return project.push(at, files={f"wheel-{n}": b"" for n in range(count)})


def ending(path, requests):
    return [request for request in requests if request.path.endswith(path)]


def test_a_scan_after_one_new_run_does_not_read_every_page_again(project):
    skipped_runs(project, 1200)
    project.sync()
    project.push(NOW)
    assert len(counted(ending("/actions/runs", project.poll(after=HOUR)))) <= 3


@pytest.mark.parametrize("seed", range(3))
def test_the_sweep_finds_a_rerun_wherever_the_run_lies(project, seed):
    dice = random.Random(seed)
    for _ in range(3):  # bursts, so that spans are halved unevenly
        skipped_runs(project, 150, timedelta(seconds=dice.choice([0, 1, 900])), ago(dice.randrange(1, 27)))
    old = [project.push(ago(seconds=dice.randrange(3600, 29 * 86400))) for _ in range(8)]
    project.sync("--logs", "none")
    for run in old:
        project.remote.rerun(run, [project.job(NOW + timedelta(minutes=1))])
    project.poll(after=HOUR)
    assert Run.objects.filter(attempt=2, has_jobs=True).count() == len(old)


def test_a_rerun_of_an_old_run_is_watched_from_the_next_poll(project):
    old = project.push(ago(20))
    skipped_runs(project, 150)
    project.sync()
    project.remote.rerun(old, [project.job(NOW, Step("Build", 100), suite({"test_a": "KeyError"}))])
    project.poll()
    assert Run.objects.get(pk=old.id).attempt == 2
    project.poll()
    assert Failure.objects.get().text == "KeyError"
    project.poll()
    assert Run.objects.get(pk=old.id).conclusion == "failure"


def test_a_listing_that_ends_early_without_a_word_is_continued_by_date(project):
    skipped_runs(project, 250)

    def no_next_page(request, answer):
        if request.query.get("page") == "2" and "created" not in request.query:
            answer.headers.pop("Link", None)

    project.github.meddle = no_next_page
    project.sync()
    assert Run.objects.count() == 250


def test_more_runs_since_the_last_poll_than_github_pages_through(project):
    project.github.limits.deepest_run = 200
    project.sync()
    skipped_runs(project, 450, timedelta(hours=3), newest=NOW + timedelta(days=59))
    project.poll(after=timedelta(days=60))
    assert Run.objects.count() == 450
    assert Repository.objects.get().listed_from == Repository.objects.get().since


def test_new_artifacts_cost_their_own_pages_only(project):
    for day in range(1, 8):
        wheels(project, ago(day), 100)
    project.sync()
    wheels(project, NOW, 130)
    assert len(counted(ending("/artifacts", project.poll(after=HOUR)))) == 2
    assert Artifact.objects.count() == 830


def test_a_failed_page_of_artifacts_is_taken_up_where_it_failed(project):
    for day in range(1, 6):
        wheels(project, ago(day), 100)

    def fourth_page_fails_twice(request, _):
        is_fourth = request.path.endswith("/artifacts") and request.query["page"] == "4"
        return refusal(502) if is_fourth and len(project.asked("/artifacts")) < 5 else None

    project.github.meddle = fourth_page_fails_twice
    project.sync()
    assert [request.query["page"] for request in project.asked("/artifacts")] == list("1234445")
    assert Artifact.objects.count() == 500


def test_a_longer_history_lists_the_older_artifacts_too(project):
    wheels(project, ago(20), 150)
    wheels(project, ago(1), 150)
    project.sync("--since", "7d")
    project.sync("--since", "30d")
    assert Artifact.objects.count() == 300


@pytest.mark.parametrize("status", [403, 502])
@pytest.mark.parametrize("listing", ["/artifacts", "/pulls", "/runners", "/workflows"])
def test_a_failing_side_listing_stops_neither_the_poll_nor_the_history(project, listing, status):
    project.remote.runners = []
    project.push(ago(3))
    project.github.meddle = lambda request, _: refusal(status) if request.path.endswith(listing) else None
    command("repo", "add", project.remote.full_name)
    project.poll(after=timedelta())
    project.push(NOW, suite({"test_a": "KeyError"}))
    project.poll()

    repository = Repository.objects.get()
    assert (repository.error, repository.listed_from) == ("", repository.since)
    assert (report("summary")["jobs"], Failure.objects.count()) == (2, 1)
    assert repository.missing_permissions or Work.objects.exclude(error="").exists()  # Status says so


def test_a_repository_that_turns_private_is_hidden_at_the_next_poll(project):
    project.sync()
    project.remote.private = True
    project.poll()
    assert Repository.objects.get().private


def test_so_is_one_that_the_token_can_no_longer_see_until_it_can_again(project):
    project.sync()
    project.github.world.repositories.remove(project.remote)
    project.poll()
    assert Repository.objects.get().private

    project.github.world.repositories.append(project.remote)
    project.poll()
    assert (Repository.objects.get().private, Repository.objects.get().error) == (False, "")


def test_an_organisations_runners_are_read_on_all_pages_with_their_labels(project):
    project.remote.runners = [{"name": "own", "status": "online", "busy": True, "labels": ["Linux"]}]
    runners = [{"name": f"gpu-{n}", "status": "offline", "busy": False, "labels": ["H100"]} for n in range(230)]
    project.github.world.owners["acme"].runners = runners
    project.sync()
    stored = Repository.objects.get().runners
    assert len(stored) == 231
    assert stored[-1] == {"name": "gpu-229", "status": "offline", "busy": False, "labels": ["h100"]}

    runners[-1]["status"] = "online"
    requests = project.poll() + project.poll(after=timedelta(minutes=8))
    assert len(counted(ending("/orgs/acme/actions/runners", requests))) == 1
    assert Repository.objects.get().runners[-1]["status"] == "online"


def test_a_persons_repository_is_not_asked_for_an_organisations_runners(project):
    project.github.world.owners["acme"].is_organisation = False
    project.sync()
    assert not [request for request in project.asked() if request.path.startswith("/orgs/")]


def test_in_public_mode_turning_private_is_noticed_even_while_polls_wait_for_the_quota(project, settings):
    settings.PUBLIC_READING = True
    project.github.limit = 5000
    project.sync()
    project.github.used = 4600
    project.poll()
    assert counted(project.poll()) == []

    project.remote.private = True
    assert [request.path for request in project.poll()] == [f"/repositories/{project.remote.id}"]
    assert Repository.objects.get().private


def test_a_stale_listing_by_date_does_not_end_the_history(project):
    project.github.limits.deepest_run = 200
    skipped_runs(project, 250, timedelta(hours=5))
    nothing = Answer(200, {"total_count": 0, "workflow_runs": []})
    project.github.meddle = lambda request, _: nothing if "created" in request.query else None
    command("repo", "add", project.remote.full_name, "--since", "60d")
    project.poll(after=timedelta())
    assert Repository.objects.get().listed_from == Run.objects.earliest("created_at").created_at

    project.github.meddle = lambda *_: None
    requests = project.poll(after=HOUR)
    assert Run.objects.count() == 250
    assert not [request for request in requests if request.query == {"page": "2", "per_page": "100"}]
