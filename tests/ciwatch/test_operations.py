from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from ciwatch.demo.answers import refusal
from ingest.errors import UserError
from ingest.models import Job, Repository, Run, Test, Work
from ingest.work.worker import Worker
from tests.support.building import NAME, NOW, ago, command, report, suite
from tests.support.pages import crawl, fill


def test_pruning_keeps_benchmarks_and_daily_figures_and_is_not_undone(project, home, client):
    fill(project, "one")

    def figures():
        return report("benchmarks")["series"][0]["points"], report("queue")["pools"], report("waste")["kinds"]

    kept = figures()
    command("prune", "--logs", 2, "--runs", 5)
    project.sync()
    command("reparse")
    assert Run.objects.earliest("created_at").created_at > ago(6)
    assert len(list(home.glob("raw/*/logs/*"))) == Job.objects.filter(log_state="read").count() > 0
    assert Job.objects.filter(log_state="pruned", tests_run=2).exists()
    assert figures() == kept
    crawl(client, sorted_too=False)


def test_nightlies_own_up_to_pruning(project, client):
    for days_ago in range(14):
        project.night(days_ago)
    project.sync()
    assert "pruned" not in client.get("/nightly").text
    assert client.get("/").context["headlines"][0].before == 1

    command("prune", "--runs", 9)
    project.sync()
    for path in ("/nightly", f"/nightly/{project.nightly.id}"):
        assert "rates and streaks cover only the nights since" in client.get(path).text
    assert client.get("/").context["headlines"][0].before is None


def test_workers_prune_daily_once_retention_is_set(project, configure):
    project.push(ago(9), suite())
    project.sync()
    configure("[retention]\nlogs = 7")
    Worker().drain(periodic=True)
    assert Job.objects.get().log_state == "pruned"


def test_pausing_and_removing(project, home):
    fill(project, "one")
    command("repo", "pause", NAME)
    asked = len(project.asked())
    project.clock.move_to(NOW + timedelta(days=1))
    Worker().drain(periodic=True)
    assert len(project.asked()) == asked
    command("repo", "remove", NAME)
    Worker().drain()
    assert [model.objects.count() for model in (Repository, Job, Test, Work)] == [0] * 4
    assert (list(home.glob("raw/*/*/*")), report("queue")["fleets"]) == ([], [])


def test_metrics(project, client):
    project.push(ago(hours=1), wait_s=90, labels=('say "gpu"\n',))
    project.sync()
    samples = {
        each.name: each
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for each in family.samples
    }
    assert samples["ciwatch_pool_wait_p90_seconds"][1:3] == ({"pool": 'say "gpu"\n'}, 90)
    assert {"ciwatch_sync_lag_seconds", "ciwatch_work_owed", "ciwatch_github_quota"} <= samples.keys()


def test_doctor_notes_a_missing_permission_and_fails_on_a_dead_broker(project, settings, closed_url, capsys):
    from django.core.management import call_command

    project.sync()
    project.github.meddle = lambda request, _: refusal(403) if "/contents/" in request.path else None
    assert f"note  {NAME}: Without Contents read" in command("doctor")
    settings.REDIS_URL = closed_url.replace("http://", "redis://:hunter2@")
    with pytest.raises(SystemExit):
        call_command("doctor")
    printed = capsys.readouterr().out
    assert ("FAIL  broker: Redis does not answer" in printed, "hunter2" in printed) == (True, False)


def test_restore_refuses_what_is_no_backup_and_a_database_in_use(project, tmp_path):
    (tmp_path / "notes.zip").write_text("hello")
    with pytest.raises(UserError, match="is no ciwatch backup"):
        command("restore", tmp_path / "notes.zip")
    project.sync()
    with pytest.raises(UserError, match="restore into an empty one"):
        command("restore", tmp_path / "notes.zip")
