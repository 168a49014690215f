from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.test import Client

from ciwatch.demo.output import Case, junit
from ciwatch.demo.world import Step
from ingest.models import Correction, Failure, Job
from ingest.results import corrections
from ingest.work.worker import Worker
from tests.support.building import NOW, Project, ago, command, report
from tests.support.pages import MARKUP

CAUSE = "mount /data{} went stale"


def export(number=1, line=CAUSE):
    lines = ["Packing", line.format(number), "ValueError: the archive is empty"]
    return Step("Export", 9, lines, "failure", script="./export.sh --all")


def job_of(run):
    return run.attempts[-1][0].id


def line_of(client, job_id, words):
    return int(client.get(f"/jobs/{job_id}/log", {"q": words}).context["shown"].matches.lines[0].number)


def ask(client, action, job_id, words="stale", category="disk"):
    return client.post(f"/jobs/{job_id}/{action}", {"line": line_of(client, job_id, words), "category": category})


def groups():
    return sorted((group["category"], group["jobs"]) for group in report("failures")["groups"])


@pytest.fixture
def nights(project):
    project.night(4, Step("Export", 9, ["Packing"]))
    runs = [project.night(day, export(day + 100)) for day in (3, 2, 1)]
    project.push(ago(1), export(line="all is well"))
    return [job_of(run) for run in runs]


def test_a_correction_is_previewed_applied_kept_and_undone_without_an_alert(project, nights, client, slack):
    project.sync()
    project.night(-1, export(104))
    project.night(0, export(105))
    project.sync(at=NOW + timedelta(hours=20))  # CODEOWNERS is fetched again after a day
    before = groups()
    sent = len(slack.messages)
    asked = len(project.asked())

    page = ask(client, "preview-correction", nights[0])
    assert "4 other jobs would change" in page.text
    assert (groups(), Correction.objects.count()) == (before, 0)

    assert ask(client, "correct", nights[0]).url == f"/jobs/{nights[0]}"
    assert "about to be read again" in client.get(f"/jobs/{nights[0]}").text
    Worker(rests=False).drain()
    assert groups() == [("disk", 5), ("script", 1)]
    assert "A correction</a> chose this cause" in client.get(f"/jobs/{nights[1]}").text
    assert "the cause of 5 jobs" in client.get("/corrections").text
    assert len(project.asked()) == asked

    project.night(-2, export(106))
    project.sync(at=NOW + timedelta(days=2))
    assert groups() == [("disk", 6), ("script", 1)]

    client.post(f"/corrections/{Correction.objects.get().pk}/undo")
    project.sync()
    assert groups() == [("script", 7)]
    assert "undone" in client.get("/corrections").text
    assert len(slack.messages) == sent


def test_a_preview_says_what_it_did_not_check_and_the_correction_reaches_that_too(project, nights, client, monkeypatch):
    monkeypatch.setattr(corrections, "PREVIEW_JOBS", 2)
    project.sync()
    page = " ".join(ask(client, "preview-correction", nights[2]).text.split())
    assert "At least 1 other job would change" in page
    assert "Only the newest 2 of 3 other failed jobs" in page

    ask(client, "correct", nights[2])
    project.sync()
    assert ("disk", 3) in groups()


def test_a_preview_warns_of_a_line_that_passing_jobs_print(project, nights, client):
    project.sync()
    assert "when it passes too" in ask(client, "preview-correction", nights[0], "Packing").text
    assert "when it passes too" not in ask(client, "preview-correction", nights[0]).text


def test_the_later_correction_wins_until_it_is_undone(project, nights, client):
    project.sync()
    for category in ("disk", "network", "network"):
        ask(client, "correct", nights[0], category=category)
    project.sync()
    assert ("network", 3) in groups()
    assert Correction.objects.count() == 2

    client.post(f"/corrections/{Correction.objects.latest('pk').pk}/undo")
    project.sync()
    assert ("disk", 3) in groups()


def test_a_correction_stays_in_its_repository(project, nights, github, clock, client):
    other = Project(github, clock, "acme/other")
    theirs = job_of(other.push(ago(1), export()))
    other.sync()
    project.sync()
    ask(client, "correct", nights[0])
    command("reparse")
    assert Failure.objects.get(pk=theirs).signature.category == "script"


@pytest.mark.parametrize("by", ["rule", "correction"])
def test_people_win_over_a_report(project, client, configure, by):
    if by == "rule":
        configure("[[rules.cause]]\npattern = 'went stale'\ncategory = 'test'")
    files = {"reports": {"r.xml": junit([Case("tests/test_x.py::test_b", error="KeyError: 'lr'")])}}
    job_id = job_of(project.push(ago(1), Step("Test", 9, [CAUSE.format(1)], "failure"), files=files))
    project.sync()
    if by == "correction":
        assert Failure.objects.get().text == "KeyError: 'lr'"
        ask(client, "correct", job_id, category="test")
        project.sync()

    assert Failure.objects.get().text == CAUSE.format(1)
    assert {"rule": "One of your rules", "correction": "A correction"}[by] in client.get(f"/jobs/{job_id}").text


def test_a_rule_that_only_a_report_matches_wins_over_the_log(project, configure):
    configure("[[rules.cause]]\npattern = 'went stale'\ncategory = 'disk'")
    files = {"reports": {"r.xml": junit([Case("tests/test_x.py::test_b", error="OSError: /data went stale")])}}
    project.push(ago(1), export(line="all is well"), files=files)
    project.sync()
    cause = Failure.objects.get()
    assert (cause.signature.category, cause.by_rule) == ("disk", True)


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"line": "x"}, "The line is not right"),
        ({"line": 10**30}, "The line is not right"),
        ({"line": 5000}, "no line 5,000"),
        ({"category": "cancelled"}, "The category is not right"),
        ({"line": 5}, "echoed script"),
        ({"line": 9}, "has no words"),
        ({"line": 11}, "tells no cause from another"),
    ],
)
def test_a_line_that_cannot_be_a_cause_is_refused_with_the_reason(project, client, values, said):
    job_id = job_of(project.push(ago(1), export(line="12 34")))
    project.sync()
    for action in ("preview-correction", "correct"):
        reply = client.post(f"/jobs/{job_id}/{action}", {"line": 8, "category": "disk"} | values)
        assert (reply.status_code, said in reply.text) == (400, True)
    assert not Correction.objects.exists()


def test_markup_in_a_line_stays_text_and_a_key_is_not_kept(project, client):
    key = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4"
    line = f"stale WANDB_API_KEY={key} {MARKUP}"
    job_ids = [job_of(project.push(ago(day), export(line=line))) for day in (2, 1)]
    project.sync()
    pages = [ask(client, "preview-correction", job_ids[0]).text]
    ask(client, "correct", job_ids[0])
    project.sync()
    pages += [client.get(path).text for path in ("/corrections", f"/jobs/{job_ids[1]}")]

    assert groups() == [("disk", 2)]
    assert all("&lt;img" in page and "<img src=x" not in page for page in pages)
    assert key[:12] not in str([pages, list(Correction.objects.values())])


def test_only_editors_correct_and_their_names_are_kept_from_the_public(project, nights, client, settings):
    project.sync()
    form = {"line": line_of(client, nights[0], "stale"), "category": "disk"}
    settings.LOGIN_REQUIRED = True
    settings.PUBLIC_READING = True
    editor = Client()
    editor.force_login(User.objects.create_user("edith", is_staff=True))
    viewer = Client()
    viewer.force_login(User.objects.create_user("victor"))
    without_token = Client(enforce_csrf_checks=True)
    without_token.force_login(User.objects.get(username="edith"))

    editor.post(f"/jobs/{nights[0]}/correct", form)
    project.sync()
    undo = f"/corrections/{Correction.objects.get().pk}/undo"
    for path in (f"/jobs/{nights[0]}/preview-correction", f"/jobs/{nights[0]}/correct", undo):
        replies = [each.post(path, form | {"category": "gpu"}) for each in (client, viewer, without_token)]
        assert [reply.status_code for reply in replies] == [302, 403, 403]
        assert editor.get(path).status_code == 405
    assert list(Correction.objects.values_list("made_by", "made_at__date", "undone_at")) == [
        ("edith", NOW.date(), None)
    ]

    log = f"/jobs/{nights[0]}/log"
    assert ["This line is the cause" in each.get(log).text for each in (client, viewer, editor)] == [False, False, True]
    assert ["edith" in each.get(log).text for each in (client, viewer)] == [False, True]
    assert client.get("/corrections").status_code == 302

    editor.post(undo)
    assert Correction.objects.get().undone_by == "edith"


def test_a_correction_outlives_its_job(project, nights, client, configure):
    project.sync()
    ask(client, "correct", nights[0])
    project.sync()
    configure("[retention]\nruns = 2")
    command("prune")
    command("reparse")
    assert not Job.objects.filter(pk=nights[0]).exists()
    assert "the cause of 2 jobs" in client.get("/corrections").text


def test_a_correction_that_sets_the_last_night_apart_is_no_new_way_to_fail(project, client, slack):
    project.night(0, export(line="all is well"))
    project.sync()
    last = job_of(project.night(-1, export()))
    project.sync(at=NOW + timedelta(days=1))
    sent = len(slack.messages)

    ask(client, "correct", last)
    project.sync()
    assert groups() == [("disk", 1), ("script", 1)]
    client.post(f"/corrections/{Correction.objects.get().pk}/undo")
    project.sync()
    assert len(slack.messages) == sent == 1
