"""Which runs and which baseline count, and what must never pass for an all-clear."""

import math
from datetime import timedelta

import pytest

from ciwatch.demo.wandb_server import error
from ciwatch.demo.world import Commit, Step
from dashboards.kinds import JUDGE_TRAINING
from dashboards.notify.models import Alert
from ingest import settings_watch
from ingest.errors import UserError
from ingest.models import Measurement
from ingest.wandb import projects
from ingest.work.kinds import LIST_TRAINING
from ingest.work.worker import Worker
from tests.support.building import NOW, ago, report
from tests.support.training import HOUR, KL, PROJECT, REWARD, SETTINGS, said, verdict

WRITE_BACK = "[[write_back]]\nrepositories = 'acme/*'\npull_request_comments = true\nbenchmark_status = true\n"
NO_CHANCE_MOVES = "[[benchmarks]]\nmatch = '*'\nmin_change_percent = 5\n"
DAY = timedelta(days=1)


def test_nothing_alarming_is_green(lab, configure):
    configure(SETTINGS + WRITE_BACK + NO_CHANCE_MOVES)
    lab.main(ago(3))
    lab.project.sync()

    def pull(hours, key=None, change=None, **options):
        made, runs = lab.pull(NOW + hours * HOUR, **options)
        for run in runs if key else ():
            run.curves[key] = [change(step, value) for step, value in enumerate(run.curves[key])]
        return made

    nan = pull(1, summary={REWARD: math.nan})
    other_nan = pull(2, summary={"train_loss": math.nan, "eval/perplexity": math.nan})
    far = pull(3, KL, lambda _step, value: 10 * value)
    dip = pull(4, REWARD, lambda step, value: value / 10 if 30 < step < 80 else value)
    late = pull(5, REWARD, lambda step, value: 0 if step > 117 else value, reward=3.5)
    spike = pull(5.5, KL, lambda step, value: value * (20 if 30 < step < 50 else 1.1))
    again = pull(6)
    _, tags = lab.request(NOW + 10 * HOUR, pull=again)
    lab.train(NOW + 11 * HOUR, again.head, tags, ending="failed", stops_at=0.1)
    lab.project.sync(at=NOW + 20 * HOUR)

    statuses = {status["sha"]: status for status in lab.project.remote.statuses}
    for made, state, told in [
        (nan, "failure", f"{REWARD} ended in NaN."),
        (other_nan, "pending", "ended in NaN."),
        (far, "pending", "times as high). Someone must judge"),
        (dip, "pending", f"In ppo, {REWARD} fell as far as 0.2"),
        (late, "pending", f"In ppo, {REWARD} fell as far as 0,"),
        (spike, "pending", f"In ppo, {KL} rose as far as"),
        (again, "error", "3 runs failed, and those are no results. It was trained again"),
    ]:
        assert (statuses[made.head]["state"], told in statuses[made.head]["description"]) == (state, True), said(made)
    assert not verdict(again)["conclusive"]
    assert [run["state"] for run in verdict(again)["runs"]] == ["finished"] * 3 + ["failed"] * 3


def test_a_run_that_a_job_names_outranks_one_that_shares_its_commit(lab):
    named = lab.train(ago(9), None)
    links = [f"wandb: View run at https://wandb.ai/{PROJECT}/runs/{run.name}" for run in named]
    sha = lab.project.push(ago(9), Step("Train", 3 * 3600, links)).sha
    lab.train(ago(8), sha, reward=1.5)
    lab.main(ago(7), reward=1.5)

    pull = lab.project.pull(ago(6)).pull
    _, tags = lab.request(ago(5), pull=pull)
    own = lab.train(ago(5) + HOUR, pull.head, tags, reward=1.5)
    lab.train(ago(4), pull.head)
    lab.project.sync()

    found = verdict(pull)
    assert (found["outcome"], found["experiments"][0]["baseline_commits"]) == ("worse", [sha])
    assert [run["name"] for run in found["runs"] if run["is_result"]] == [run.name for run in own]
    assert sum(run["is_left_out"] for run in found["runs"]) == 3
    points = Measurement.objects.filter(on_default=True, series__metric=REWARD, sha=sha)
    assert [point.value for point in points] == [pytest.approx(2.4, abs=0.1)]


def test_what_the_default_branch_did_after_the_fork_is_not_charged_to_the_pull_request(lab, configure):
    configure(SETTINGS + NO_CHANCE_MOVES)
    remote = lab.project.remote
    first = lab.project.push(ago(20)).sha
    lab.main(ago(12), reward=1)
    old = lab.main(ago(10))[0].commit
    new = lab.main(ago(3), reward=3.2)[0].commit

    def forked(parent, reward, opened):
        pull = remote.pull(ago(opened), "Proposal", fork=True)
        if parent:  # or else GitHub cannot compare it
            remote.commits.append(Commit(pull.head, NOW + DAY, "Propose", "ann", parents=[parent]))
        at = ago(2) + len(remote.pulls) * HOUR
        _, tags = lab.request(at, pull=pull)
        lab.train(at + HOUR, pull.head, tags, reward=reward)
        return pull

    behind = forked(old, 2.4, opened=2)
    broke = forked(old, 1.6, opened=2)
    reverts = forked(new, 2.4, opened=6)
    before_all = forked(first, 0.5, opened=2)
    unknown = forked(None, 2.4, opened=6)
    worse_than_both = forked(None, 1.6, opened=6)
    lab.project.sync()

    assert (said(behind)[0], verdict(behind)["experiments"][0]["baseline_commits"]) == ("steady", [old])
    assert said(broke)[0] == said(reverts)[0] == said(worse_than_both)[0] == "worse"
    assert said(before_all)[0] == said(unknown)[0] == "unclear"
    assert "has commits which this one lacks" in said(before_all)[1]
    assert f"differs between {new[:7]} and {old[:7]}" in said(unknown)[1]


@pytest.mark.parametrize("first", [LIST_TRAINING, JUDGE_TRAINING], ids=["listed first", "judged first"])
def test_allowing_a_project_late_tells_only_of_what_happens_next(lab, configure, slack, first):
    configure(WRITE_BACK)
    lab.project.push(ago(1))
    lab.project.sync()
    for day in range(1, 15):
        lab.main(NOW + day * DAY, seeds=[1], reward=2.4 if day < 11 else 1.5)
    lab.pull(NOW + 14 * DAY + 5 * HOUR)
    lab.project.sync(at=NOW + 18 * DAY)

    configure(SETTINGS + WRITE_BACK)
    settings_watch.notice_changes()
    assert Worker([first]).drain()
    lab.project.sync()
    assert report("findings")["findings"]
    assert not Alert.objects.exclude(event="summary").exists()
    assert (lab.project.remote.comments, lab.project.remote.statuses) == ([], [])

    lab.main(NOW + 19 * DAY, seeds=[1], reward=1.5, summary={KL: math.nan})
    lab.project.sync(at=NOW + 20 * DAY)
    assert Alert.objects.exclude(event="summary").exists()


def test_sync_soon_gives_up_on_an_outage_and_a_worker_goes_on(lab, monkeypatch):
    monkeypatch.setattr(projects, "OUTAGE_TRIES", 2)
    lab.main(ago(3))
    pull, _ = lab.pull(ago(2))
    lab.wandb.meddle = lambda *_: error("internal")
    with pytest.raises(UserError, match="internal"):
        lab.project.sync()
    assert len(lab.wandb.queries) <= 4
    assert "could not be read" in said(pull)[1]

    lab.wandb.meddle = lambda *_: None
    lab.project.poll(projects.OUTAGE_PAUSE + timedelta(minutes=1))
    assert said(pull)[0] == "steady"
