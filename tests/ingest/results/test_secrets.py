"""No key in a job's log reaches a row, a page or an alert, whether it is read now or was stored before an upgrade."""

from contextlib import contextmanager
from datetime import timedelta
from io import BytesIO

import pytest
from django.apps import apps

from ciwatch.demo.output import Case, pytest_step
from ciwatch.demo.world import Step
from dashboards.findings.diagnosis import Breakage, Diagnosis, FailingTest
from dashboards.findings.models import Finding
from dashboards.notify.stored_secrets import redact_messages
from dashboards.reports import REPORTS
from dashboards.runs import excerpt
from ingest import settings_watch
from ingest.models import Comparison, Failure, Job, LogState, Test
from ingest.parsers import redact, signatures
from ingest.results import baselines, reading, redaction
from ingest.work.worker import Worker
from tests.support.building import NOW, ago, command, report
from tests.support.jobs import NEW, failing, passing
from tests.support.pages import crawl

# Made up. Each has a run of letters that masking numbers leaves whole.
KEYS = ["e3b0cafebabedeadbeef42c8996fb92427ae41e4", "hf_QwErTyUiOpAsDf123GhJkLzXcVb", "hf_MnBvCxZlKjHgFd456SaPoIuYtR"]
TRACES = ["cafebabedeadbeef", "QwErTyUiOpAsDf", "MnBvCxZlKjHgFd", "SiGnAtUrE"]
PEM = ["-----BEGIN PRIVATE KEY-----", *["QwErTyUiOpAsDf" * 4] * 30, "-----END PRIVATE KEY-----"]


def leak(project, day):
    cases = [Case(f"tests/test_hub.py::test_login[{key}]", error=f"ValueError: bad {key}") for key in KEYS[1:]]
    project.night(day, pytest_step(cases))
    link = Step("Publish", 9, ["report.xml: https://files.example.com/report.xml?s=SiGnAtUrE"])
    error = f"RuntimeError: refused WANDB_API_KEY=\x1b[1m{KEYS[0]}\x1b[0m"
    project.push(ago(day), link, Step("Upload", 9, [*PEM, error], "failure"))


def traces_in(text):
    return [trace for trace in TRACES if trace in text]


def all_rows():
    models = [model for model in apps.get_models() if model._meta.app_label in ("ingest", "dashboards")]
    return {model.__name__: str(list(model.objects.values())) for model in models}


def leaking_tables():
    return [name for name, rows in all_rows().items() if traces_in(rows)]


def leaking_pages(client):
    pages = {path: page.text for path, page in crawl(client, sorted_too=False).items()}
    more = ["/failures?csv=rows", "/flaky?csv=rows", *(f"/api/v1/{name}" for name in REPORTS)]
    for job in Job.objects.all():
        more += [f"/api/v1/jobs/{job.pk}", f"/jobs/{job.pk}?csv=rows", f"/jobs/{job.pk}/log?q=e"]
    pages |= {path: client.get(path).text for path in more}
    # A log's own lines keep a query that is not known to be a signature.
    return [path for path, text in pages.items() if traces_in(text.replace("?s=SiGnAtUrE", ""))]


@contextmanager
def as_an_earlier_release():
    """It redacted nothing of a job's log, and compared it with no other."""

    def forget():
        for cached in (redact.redact_test_id, redaction.redact_phrase):
            cached.cache_clear()

    with pytest.MonkeyPatch.context() as patch:
        forget()
        patch.setattr(redact, "may_hold_secret", lambda _data: False)
        patch.setattr(reading, "redact_url", str)
        patch.setattr(reading, "baseline_for", lambda *_: baselines.NO_BASELINE)
        patch.setattr(settings_watch, "READERS_VERSION", 0)
        yield
    forget()


def test_what_is_read_now_is_redacted_and_two_tests_stay_two(project, client, slack):
    for day in (2, 1):
        leak(project, day)
    project.sync()

    assert (leaking_tables(), leaking_pages(client), traces_in(str(slack.messages))) == ([], [], [])
    assert Test.objects.count() == 2
    assert sorted(group["jobs"] for group in report("failures")["groups"]) == [2, 2]


def requests_for_facts(project):
    """A new diagnosis may ask for its commits, and an open problem asks daily for its owners."""
    return [each for each in project.asked() if "/compare/" not in each.path and not each.path.endswith("/CODEOWNERS")]


def test_an_upgrade_redacts_what_is_stored_with_no_new_fetch_and_no_alert(
    project, client, slack, smtp, configure, monkeypatch
):
    monkeypatch.setenv("CIWATCH_DIGEST_TO", "team@example.com")
    with as_an_earlier_release():
        for day in (20, 9, 2):
            leak(project, day)
        project.sync()
        leak(project, -1)
        project.sync(at=NOW + timedelta(days=1, hours=1))
        configure("[retention]\nlogs = 5\nruns = 15")
        command("prune")
        command("digest")
        project.sync()
    assert {"Failure", "Signature", "Test", "Alert", "Digest", "Job"} <= set(leaking_tables())
    test_ids = set(Test.objects.values_list("id", flat=True))
    asked = len(requests_for_facts(project))
    sent = len(slack.messages)

    settings_watch.notice_changes()
    Worker(rests=False).drain()
    assert len(requests_for_facts(project)) == asked
    project.sync()

    assert Job.objects.filter(log_state=LogState.PRUNED).count() == 2
    assert (leaking_tables(), leaking_pages(client)) == ([], [])
    assert set(Test.objects.values_list("id", flat=True)) == test_ids
    assert len(slack.messages) == sent


def test_a_finding_that_is_over_is_redacted_in_every_part(project):
    for day in (2, 1):
        leak(project, day)
    project.sync()
    secret = f"test_login[{KEYS[1]}]"
    diagnosis = Diagnosis(
        tests=[FailingTest(1, secret)],
        breaks=[Breakage(workflow="Nightly", job=secret)],
        changes={"after_sha": KEYS[0], "suspects": [{"why": secret}]},
    )
    Finding.objects.update(diagnosis=diagnosis, is_open=False)
    assert leaking_tables() == ["Finding"]

    redact_messages(None)
    redacted = Finding.objects.first().diagnosis
    assert redacted.changes.pop("after_sha") == KEYS[0]  # a commit's hash only looks like a key
    assert traces_in(str(redacted)) == []


def test_an_upgrade_finds_better_causes_in_stored_logs_and_fetches_no_pass(project, slack):
    with as_an_earlier_release():
        stored = project.night(4, passing())
        owed = project.night(3, passing())
        project.night(2, failing())
        project.sync()
        project.night(-1, failing())
        project.night(0, failing())
        project.sync(at=NOW + timedelta(days=1))
    Job.objects.filter(run_id=owed.id).update(log_state=LogState.OWED)
    assert NEW not in Failure.objects.values_list("text", flat=True)
    asked = len(requests_for_facts(project))
    sent = len(slack.messages)

    settings_watch.notice_changes()
    Worker(rests=False).drain()
    assert len(requests_for_facts(project)) == asked
    assert [(group["signature"], group["jobs"]) for group in report("failures")["groups"]] == [
        (signatures.mask(NEW), 3)
    ]
    assert Comparison.objects.first().passed_job_ids == [stored.attempts[0][0].id]

    project.night(-2, failing())
    project.sync(at=NOW + timedelta(days=2))
    assert len(slack.messages) == sent


@pytest.mark.parametrize("lines_before", [0, 10_470])  # the second puts the key across two blocks
def test_a_private_key_is_hidden_in_a_window_that_starts_inside_it_and_from_search(lines_before):
    lines = [*["x" * 70] * lines_before, *PEM, *["after"] * 300]
    log = "".join(f"2026-06-01T00:00:00.0000000Z {line}\n" for line in lines).encode()

    window = excerpt.window(BytesIO(log), excerpt.Focus(lines_before + 220))
    shown = [line.html for line in window.groups[0].lines]
    assert shown[:14] == [*["***"] * 12, PEM[-1], "after"]
    assert excerpt.search(BytesIO(log), "QwErTy").lines == []
    assert excerpt.search(BytesIO(log), "end private").lines[0].number == lines_before + len(PEM)
