"""From a log on the simulated GitHub, through the simulated Weights & Biases, to what is said."""

import math
from datetime import timedelta
from html import unescape
from statistics import fmean

import pytest
from django.utils.html import strip_tags

from ciwatch.demo.answers import Answer
from ciwatch.demo.projects import rlhf_lab
from ciwatch.demo.stage import Stage
from ciwatch.demo.wandb_server import error
from ciwatch.demo.world import Step
from ciwatch.operations import doctor, retention
from dashboards.training.models import TrainingVerdict
from ingest.errors import UserError
from ingest.models import Launch, Measurement, Repository, Series, TrainingRun
from tests.support.building import NAME, NOW, ago, command, report
from tests.support.tables import exported
from tests.support.training import HOUR, KL, PROJECT, REWARD, SETTINGS, said, verdict

WRITE_BACK = "[[write_back]]\nrepositories = 'acme/*'\npull_request_comments = true\nbenchmark_status = true\n"
MINUTE = timedelta(minutes=1)


def text_of(client, path):
    response = client.get(path)
    assert response.status_code == 200
    return " ".join(unescape(strip_tags(response.text)).split())


def page_of(client, pull):
    return text_of(client, f"/repos/{NAME}/pull/{pull.number}")


def default_values(metric=REWARD):
    points = Measurement.objects.filter(on_default=True, series__metric=metric).order_by("at", "series__benchmark")
    return list(points.values_list("value", flat=True))


def test_each_kind_of_answer_from_logs_that_were_stored_before_the_project_was_allowed(lab, configure, client):
    too_early, _ = lab.pull(ago(21))
    lab.main(ago(20), reward=1)
    main = lab.main(ago(15))
    lab.main(ago(0, hours=5), reward=9)  # after them all

    fell, _ = lab.pull(ago(14), reward=1.8)
    steady, _ = lab.pull(ago(13))
    alone, _ = lab.pull(ago(12), seeds=[1], reward=1)
    never, _ = lab.request(ago(11))
    other, _ = lab.pull(ago(10), experiment="<b>dpo</b>")
    tuned, _ = lab.pull(ago(9), reward=3, config={"lr": 0.2})

    broken, runs = lab.pull(ago(8), seeds=range(6))
    for run, ending in zip(runs, ["crashed", "running", "preempted"], strict=False):
        run.ending = ending
        run.stops_at = 0.3
    runs[3].commit = main[0].commit  # by then its folder held the default branch again

    diverged, runs = lab.pull(ago(7))
    runs[0].curves[KL][80:] = [math.nan] * 40
    half, tags = lab.request(ago(6), experiments=2)
    lab.train(ago(6) + HOUR, half.head, tags)

    configure("")
    lab.project.sync()
    assert lab.wandb.queries == []
    configure(SETTINGS)
    lab.project.sync()

    outcome, answer = said(fell)
    assert outcome == "worse"
    assert answer.startswith(f"In ppo, {REWARD} fell from 2.3")
    assert said(steady) == (
        "steady",
        f"Each curve ended level with the default branch's, and none strayed far on the way: {REWARD}, {KL}.",
    )
    assert said(alone) == ("unclear", "Can't tell for ppo: it has only 1 finished seed, and needs 2.")
    assert said(never) == ("incomplete", "Results never arrived: no run appeared in W&B.")
    assert said(diverged) == ("worse", f"In ppo, {KL} ended in NaN in 1 of 3 seeds. 1 other curve did not move.")
    for pull in (too_early, other):
        assert verdict(pull)["outcome"] == "unclear"
        assert "no earlier finished run of this experiment" in verdict(pull)["answer"]
    assert verdict(tuned)["outcome"] == "better"
    assert "lr 0.1 → 0.2" in verdict(tuned)["answer"]
    assert verdict(half)["outcome"] == "incomplete"
    assert "1 submitted experiment never appeared" in verdict(half)["answer"]
    assert verdict(broken)["outcome"] == "incomplete"
    assert verdict(broken)["answer"].startswith(
        "1 run crashed, 1 run got preempted, 1 run started from another commit, 1 run stopped sending heartbeats"
    )
    assert verdict(broken)["experiments"][0]["seeds"] == 2

    # Seeds are one point, and only the default branch's runs are on its series.
    assert len(default_values()) == 3
    assert default_values()[1] == pytest.approx(fmean(run.curves[REWARD][-1] for run in main))
    assert set(Series.objects.values_list("metric", flat=True)) == {REWARD, KL}

    # Which commit ran, and can its page be reached?
    assert verdict(fell)["commit"] == fell.head
    assert verdict(fell)["experiments"][0]["baseline_commits"] == [main[0].commit]
    assert f"/repos/{NAME}/pull/{fell.number}" in client.get("/pulls").text
    assert "Curves: got worse" in text_of(client, "/pulls")
    page = page_of(client, fell)
    assert answer in page
    assert f"commit {fell.head[:7]}" in page
    assert "no results yet" not in page
    assert "Benchmarks against the default branch" not in page
    assert answer in text_of(client, f"/repos/{NAME}/commit/{fell.head}")
    assert "<b>dpo" not in client.get(f"/repos/{NAME}/pull/{other.number}").text
    shown = client.get(f"/repos/{NAME}/pull/{fell.number}").context["training"].experiments[0].curves[0]
    assert [trace["name"] for trace in shown.chart.traces][1:] == ["Default branch", "Seed 1", "Seed 2", "Seed 3"]
    assert {row["seed"] for row in exported(client, f"/repos/{NAME}/pull/{fell.number}", "training")} == {"1", "2", "3"}
    assert len(client.get("/api/v1/training", {"q": "fell", "sort": "-pr"}).json()["commits"]) == 1
    assert "Got worse" in command("report", "training")

    # What has ended is not asked for again.
    lab.wandb.queries.clear()
    lab.project.sync(at=NOW + 2 * HOUR)
    assert [query.variables.get("name") for query in lab.wandb.queries if "name" in query.variables] == []

    retention.prune(retention.Retention(runs=3))
    assert (said(fell), len(default_values())) == (("worse", answer), 3)
    retention.remove(Repository.objects.get())
    assert not any(model.objects.exists() for model in (Launch, TrainingRun, TrainingVerdict))


def test_the_comment_and_the_status_follow_the_runs_on_the_tested_commit(lab, configure, client):
    configure(SETTINGS + WRITE_BACK)
    lab.main(ago(3))
    lab.pull(ago(2))  # history, which gets no comment
    lab.project.sync()
    remote = lab.project.remote
    assert (remote.comments, remote.statuses) == ([], [])

    pull, _ = lab.pull(NOW + MINUTE, reward=1.8)
    tested = pull.head

    def told():
        (comment,) = remote.comments
        assert verdict(pull)["answer"] in comment["body"].replace("`", "")
        assert comment["body"].split("\n", 1)[1].strip().startswith("**Training at")
        assert verdict(pull)["answer"] in page_of(client, pull)
        status = remote.statuses[-1]
        assert (status["sha"], status["context"]) == (tested, "ciwatch/training")
        assert status["description"] == verdict(pull)["answer"]
        return verdict(pull)["outcome"], status["state"]

    lab.project.poll(10 * MINUTE)
    assert told() == ("waiting", "pending")

    asked = len(lab.wandb.queries)
    lab.project.poll(MINUTE)
    assert len(lab.wandb.queries) <= asked + 1
    lab.project.poll(MINUTE)
    assert len(lab.wandb.queries) <= asked + 1

    pull.head = "f" * 40
    lab.project.sync(at=NOW + 2 * HOUR)  # it does not wait for them
    assert told() == ("training", "pending")

    lab.project.poll(2 * HOUR)
    assert told() == ("worse", "failure")
    assert "now at fffffff" in page_of(client, pull)
    assert "now at fffffff" in remote.comments[0]["body"]
    assert f"In `ppo`, `{REWARD}` fell from" in remote.comments[0]["body"]
    assert "| Got worse |" in remote.comments[0]["body"]
    assert {status["context"] for status in remote.statuses} == {"ciwatch/training"}


def test_links_name_runs_and_a_pull_requests_log_puts_nothing_on_the_default_branch(lab, configure, client):
    configure(SETTINGS + "baseline_tags = 'main'\n" + WRITE_BACK)
    project = lab.project
    project.sync()

    def training(*runs, host="https://wandb.ai", more=()):
        lines = [f"wandb: View run at {host}/{PROJECT}/runs/{run.name}" for run in runs]
        return Step("Train", 3 * 3600, [*lines, *more])

    main = lab.train(NOW + HOUR, None)
    push = project.push(NOW + HOUR, training(*main, host=lab.wandb.url))

    own = lab.train(NOW + 6 * HOUR, push.sha, ["main"], reward=1)
    unseen = lab.train(NOW + 6 * HOUR, None, seeds=[9])
    elsewhere = [
        "https://wandb.ai/rival/secrets/runs/abc",
        f"https://wandb.ai/{PROJECT}/runs/deleted",
        f"https://wandb.invalid/{PROJECT}/runs/{unseen[0].name}",
    ]
    linking = project.pull(NOW + 6 * HOUR, training(*own, *main, more=elsewhere), fork=True).pull

    # Its tag names the default branch's commit.
    posing = project.remote.pull(NOW + 10 * HOUR, "Pose")
    head = posing.head
    posing.head = push.sha
    _, tags = lab.request(NOW + 11 * HOUR, pull=posing)
    posing.head = head
    lab.train(NOW + 12 * HOUR, None, tags, reward=1)

    project.sync(at=NOW + 20 * HOUR)
    assert default_values() == [pytest.approx(2.4, abs=0.1)]
    assert verdict(linking)["outcome"] == verdict(posing)["outcome"] == "worse"
    assert {run["name"]: run["state"] for run in verdict(linking)["runs"]} == {
        "deleted": "missing",
        **{run.name: "finished" for run in own},
    }
    assert "no [[wandb]] entry allows" in page_of(client, linking)
    assert "no [[wandb]] entry allows" in text_of(client, "/status")
    assert {status["sha"] for status in project.remote.statuses} == {linking.head}
    assert {(query.variables["entity"], query.variables["project"]) for query in lab.wandb.queries} == {
        ("lab", "trainer")
    }


def test_a_sweep_is_told_apart_and_a_seed_counts_once(lab):
    for day in (9, 8, 7):
        lab.main(ago(day), seeds=[1], experiment="grpo")
    sha = lab.main(ago(6))[0].commit
    lab.train(ago(6) + HOUR, sha, reward=5, config={"lr": 0.5})

    pull, tags = lab.request(ago(5))
    lab.train(ago(5) + HOUR, pull.head, tags, seeds=[1], ending="failed", stops_at=0.1)
    lab.train(ago(5) + 2 * HOUR, pull.head, tags)
    lab.train(ago(5) + 2 * HOUR, pull.head, tags, experiment="grpo")
    lab.project.sync()

    found = {each["name"]: each for each in verdict(pull)["experiments"]}
    assert [curve["outcome"] for curve in found["ppo"]["curves"]] == ["steady", "steady"]
    assert (found["grpo"]["baseline_seeds"], verdict(pull)["outcome"]) == (1, "unclear")
    assert {each["benchmark"] for each in report("benchmarks")["series"]} == {"grpo", "ppo, lr=0.1", "ppo, lr=0.5"}


def test_trouble_is_told_and_mends(lab, configure, client, monkeypatch):
    lab.main(ago(3))
    pull, runs = lab.pull(ago(2))

    def checked():
        return {result.subject: result for result in doctor.examine()}[f"W&B project {PROJECT}"]

    monkeypatch.setenv("WANDB_API_KEY", "a-wrong-key")
    with pytest.raises(UserError, match="refused WANDB_API_KEY"):
        lab.project.sync()
    assert checked().state == doctor.State.FAIL
    assert "refused WANDB_API_KEY" in text_of(client, "/status")
    assert "a-wrong-key" not in client.get("/status").text
    assert "could not be asked" in page_of(client, pull)
    assert said(pull) == ("waiting", "Submitted, but W&B could not be read, so whether it has results is not known.")

    monkeypatch.setenv("WANDB_API_KEY", lab.wandb.key)
    lab.wandb.meddle = lambda *_: Answer(429, b"", {"Retry-After": "600"})
    lab.wandb.queries.clear()
    for at in (NOW, NOW + MINUTE):
        with pytest.raises(UserError, match=r"not read to its end.*limiting"):
            lab.project.sync(at=at)
    assert len(lab.wandb.queries) == 1
    assert "refused WANDB_API_KEY" not in text_of(client, "/status")

    lab.wandb.meddle = lambda query, _: error("internal") if query.variables.get("name") == runs[0].name else None
    with pytest.raises(UserError, match=r"1 run of W&B project .* could not be read yet"):
        lab.project.sync(at=NOW + HOUR)
    assert verdict(pull)["answer"].startswith("1 run is still to be read")
    assert verdict(pull)["outcome"] == "waiting"
    for _ in range(2):
        lab.project.poll(5 * MINUTE)
    assert verdict(pull)["outcome"] == "incomplete"
    assert "1 run could not be read" in verdict(pull)["answer"]

    lab.wandb.meddle = lambda *_: None
    lab.project.poll(10 * MINUTE)
    assert verdict(pull)["outcome"] == "steady"
    assert checked().state == doctor.State.OK
    assert "3 runs of the default branch, and 3 of pull requests" in text_of(client, "/status")

    configure("[[wandb]]\nproject = 'lab/other'\n")
    lab.project.sync()
    assert report("training")["commits"] == []
    assert "fits no repository" in text_of(client, "/status")


@pytest.mark.slow
def test_the_demo_has_a_pull_request_of_each_kind(github, wandb, configure):
    stage = Stage(NOW)
    rlhf_lab.tell(stage)
    stage.play()
    github.world = stage.world
    wandb.runs = stage.world.training_runs
    configure(rlhf_lab.WANDB_SETTINGS)
    command("sync", "simulated/rlhf-lab", "--since", "18d")

    assert [row["outcome"] for row in report("training")["commits"]] == ["training", "worse", "steady"]
    assert report("findings")["findings"] == []
