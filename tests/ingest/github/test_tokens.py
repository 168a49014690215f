"""Tokens: an App's, one that is rejected for a moment, and what each may see."""

import threading
from datetime import timedelta

import pytest
from cryptography.hazmat.primitives import serialization as keys
from cryptography.hazmat.primitives.asymmetric import rsa

from ciwatch.demo.answers import refusal
from ciwatch.demo.world import Step
from ingest.github import client
from ingest.github.writing import Ability, ReadOnly, why_read_only, write
from ingest.models import AppToken, CachedReply, Failure, Job, Repository, Run
from tests.support.building import NOW, ago, command, counted, report, suite

HOUR = timedelta(hours=1)


@pytest.fixture(scope="module")
def private_key():
    key = rsa.generate_private_key(65537, 2048)
    return key.private_bytes(keys.Encoding.PEM, keys.PrivateFormat.PKCS8, keys.NoEncryption())


@pytest.fixture
def app(github, monkeypatch, tmp_path, private_key):
    (tmp_path / "key.pem").write_bytes(private_key)
    for name, value in {"ID": "7", "INSTALLATION_ID": "9", "PRIVATE_KEY_FILE": str(tmp_path / "key.pem")}.items():
        monkeypatch.setenv(f"GITHUB_APP_{name}", value)
    return github.apps


def as_another_process(monkeypatch):
    monkeypatch.setattr(client, "_local", threading.local())


def followed():
    return sorted(Repository.objects.values_list("full_name", flat=True))


def test_processes_share_an_apps_token_so_their_etags_match(project, app, monkeypatch):
    project.push(ago(minutes=5), wait_s=7200)
    project.sync()
    as_another_process(monkeypatch)
    assert counted(project.poll()) == []
    [token] = app.issued
    assert token not in AppToken.objects.get().sealed


def test_an_apps_token_is_renewed_before_it_expires(project, app):
    app.lifetime = timedelta(minutes=10)
    project.sync()
    requests = [request for _ in range(25) for request in project.poll()]
    assert len(app.issued) == 3
    assert 401 not in {request.status for request in requests}


def test_a_new_token_that_is_rejected_for_a_moment_is_not_replaced(project, app):
    app.warm_up = timedelta(seconds=1)
    project.push(ago(1))
    project.sync()
    assert (len(app.issued), Job.objects.count()) == (1, 1)


def test_a_revoked_token_is_replaced(project, app):
    project.sync()
    [revoked] = app.issued
    project.github.meddle = lambda request, _: refusal(401) if request.token == revoked else None
    project.push(NOW)
    project.poll(after=timedelta(minutes=5))
    assert (len(app.issued), Job.objects.count()) == (2, 1)


def test_with_a_new_token_each_hour_old_runs_are_swept_less_often_but_still_are(project, app):
    old = project.push(ago(20))
    for n in range(1200):
        project.remote.run(project.ci, "issue_comment", ago(minutes=60 + 30 * n), [])
    project.sync()
    project.remote.rerun(old, [project.job(NOW)])

    swept = [request for request in project.poll(after=HOUR) if "created" in request.query]
    assert 0 < len(counted(swept)) <= 6
    project.poll(after=20 * HOUR)
    assert Run.objects.get(pk=old.id).attempt == 2


def test_a_passing_401_loses_nothing(project):
    for day in range(1, 6):
        project.push(ago(day), suite())

    def every_fourth(request, _):
        return refusal(401, "Bad credentials") if request.token and len(project.asked()) % 4 == 0 else None

    project.github.meddle = every_fourth
    project.sync()
    assert list(Job.objects.values_list("tests_run", flat=True)) == [4] * 5
    assert Repository.objects.get().error == ""


def test_annotations_that_were_refused_are_filled_in(project, client):
    lost = "The self-hosted runner: gpu-1 lost communication with the server."
    project.push(ago(2), Step("Work", conclusion="failure"), annotations=[lost], log=404)
    project.remote.refused = {"/annotations"}
    project.sync()
    assert Failure.objects.get().signature.category == "unknown"

    project.remote.refused = set()
    project.poll(after=HOUR)
    assert Failure.objects.get().signature.category == "runner-lost"
    assert "Without Checks read" not in client.get("/status").text


def test_pull_requests_that_were_refused_are_filled_in(project):
    fork = project.pull(ago(9), fork=True)
    project.remote.refused = {"/pulls"}
    project.sync()
    assert Run.objects.get().pull_request is None

    project.remote.refused = set()
    project.sync()
    assert Run.objects.get().pull_request == fork.pull.number


def test_a_commit_range_that_was_refused_is_filled_in(project):
    project.night(2, suite())
    project.remote.commit(ago(2), "Break it")
    project.night(1, suite({"test_a": "KeyError"}))
    project.remote.refused = {"/contents/", "/compare/"}
    project.sync()
    assert "Break it" not in str(report("nightly"))

    project.remote.refused = set()
    project.sync()
    assert [commit["title"] for commit in report("nightly")["nightlies"][0]["changes"]["commits"]] == ["Break it"]


def test_a_time_limit_is_found_once_the_workflow_file_may_be_read(project):
    workflow = project.remote.workflow("Soak", timeout_minutes=45)
    project.remote.run(workflow, "push", ago(1), [project.job(ago(1), Step("Soak", 2710, conclusion="cancelled"))])
    project.remote.refused = {"/contents/", "/annotations"}
    project.sync()
    assert Failure.objects.get().signature.category == "cancelled"

    project.remote.refused = {"/annotations"}
    project.sync()
    assert Failure.objects.get().signature.category == "timeout"


def test_a_persons_own_private_repositories_are_followed_and_no_one_elses(project):
    world = project.github.world
    world.viewer = "ada"
    for owner in ("ada", "bob"):
        world.owners[owner].is_organisation = False
        world.repository(f"{owner}/open")
        world.repository(f"{owner}/closed", private=True)
    command("repo", "add", "bob/*")
    assert followed() == ["bob/open"]
    command("repo", "add", "Ada/*")
    assert followed() == ["ada/closed", "ada/open", "bob/open"]


def test_an_app_follows_a_persons_private_repositories_too(project, app):
    project.github.world.owners["ada"].is_organisation = False
    project.github.world.repository("ada/closed", private=True)
    command("repo", "add", "ada/*")
    assert followed() == ["ada/closed"]


def test_an_organisation_that_refuses_is_named_until_it_stops(project, client, capsys):
    project.github.world.repository("acme/closed", private=True)
    project.github.world.owners["acme"].refusal = "Resource protected by organization SAML enforcement"
    command("sync", "acme/*")
    assert followed() == ["acme/trainer"]
    assert "SAML enforcement" in capsys.readouterr().err
    assert "its private ones are not followed" in client.get("/status").text

    project.github.world.owners["acme"].refusal = ""
    command("sync")
    assert followed() == ["acme/closed", "acme/trainer"]
    assert "its private ones are not followed" not in client.get("/status").text


def why_not(ability=Ability.ACTIONS):
    return why_read_only(Repository.objects.get(), ability)


def try_to_write(run):
    write(Repository.objects.get(), Ability.ACTIONS, "POST", f"/actions/runs/{run.id}/rerun")


def test_a_refusal_to_write_lasts_a_day_or_until_there_is_a_new_token(project, monkeypatch):
    going = project.push(ago(minutes=1), Step("Work", 10**6))
    project.sync()
    with pytest.raises(client.Refused, match="already running"):
        try_to_write(going)
    assert why_not() == ""

    project.remote.may_write.clear()
    for cure in (lambda: project.clock.shift(24 * HOUR), lambda: monkeypatch.setenv("GITHUB_TOKEN", "another")):
        with pytest.raises(ReadOnly, match="Actions write"):
            try_to_write(going)
        project.poll()
        assert (bool(why_not()), why_not(Ability.CONTENTS)) == (True, "")
        cure()
        project.poll()
        assert why_not() == ""


def test_a_role_and_scopes_are_known_though_the_repository_is_unchanged(project, github):
    project.remote.viewer_may_push = False
    project.sync()
    Repository.objects.update(read_only={})  # as an earlier release left it, with an ETag that still holds
    CachedReply.objects.filter(content__has_key="full_name").update(content={"id": 1000, "full_name": "acme/trainer"})
    project.poll()
    assert "may not write to this repository" in why_not()

    project.remote.viewer_may_push = True
    github.scopes = "read:org"
    project.poll()
    assert "`repo` scope" in why_not()
    github.scopes = "read:org, repo"
    assert (counted(project.poll()), why_not()) == ([], "")


def test_an_apps_token_states_what_it_may_write(project, app):
    project.remote.viewer_may_push = False
    app.permissions = {"actions": "read", "contents": "write"}
    project.sync()
    assert ("App may not" in why_not(), why_not(Ability.CONTENTS)) == (True, "")
    app.permissions = {"actions": "write"}
    project.poll(HOUR)
    assert (why_not(), "Contents write" in why_not(Ability.CONTENTS)) == ("", True)
