import hmac
import json

import pytest

from ciwatch.demo.replies import Replies
from ingest.models import Job, Run
from ingest.work.worker import Worker
from tests.support.building import NOW, ago


@pytest.fixture
def deliver(project, client, monkeypatch):
    monkeypatch.setenv("GITHUB_WEBHOOK_SECRET", "shared")
    project.sync()

    def deliver(event, run, at=NOW, secret=b"shared"):
        seen = Replies(project.github.url, project.remote, at)
        payload = seen.run(run) if event == "workflow_run" else seen.job(run, 1, run.attempts[0][0])
        body = json.dumps({event: payload, "repository": seen.repository()}).encode()
        headers = {
            "X-GitHub-Event": event,
            "X-Hub-Signature-256": "sha256=" + hmac.new(secret, body, "sha256").hexdigest(),
        }
        return client.post("/webhooks/github", body, "application/json", headers=headers).status_code

    return deliver


def test_only_a_signed_delivery_is_taken(project, deliver, client, monkeypatch):
    run = project.push(ago(hours=1))
    assert deliver("workflow_run", run, secret=b"guess") == 403
    assert client.post("/webhooks/github", {}, "application/json").status_code == 403
    monkeypatch.delenv("GITHUB_WEBHOOK_SECRET")
    assert deliver("workflow_run", run, secret=b"") == 403
    assert not Run.objects.exists()


def test_repeated_and_late_deliveries_never_move_a_status_back(project, deliver):
    run, asked = project.push(ago(hours=1)), len(project.asked())
    for at in (NOW, run.created, NOW, run.created):
        assert [deliver(event, run, at) for event in ("workflow_run", "workflow_job")] == [200, 200]
    assert (Run.objects.get().status, Job.objects.get().conclusion) == ("completed", "success")
    assert len(project.asked()) == asked


def test_a_job_that_comes_before_its_run_is_not_lost(project, deliver):
    deliver("workflow_job", project.push(ago(hours=1)))
    Worker().drain()
    assert Job.objects.get().log_state == "read"
