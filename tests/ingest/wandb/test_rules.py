"""The pure parts: what a log mentions, what a run holds, whose it is, and the settings."""

import math
from dataclasses import replace
from datetime import timedelta
from io import BytesIO

import pytest

from ingest import settings_file
from ingest.errors import UserError
from ingest.parsers.logs import read_log
from ingest.wandb import config, contents
from ingest.wandb.placing import Claimant, Known, KnownCommit, Seen, place_of
from tests.support.building import NOW

CHOSEN = config.Wandb(project="lab/trainer", baseline_tags=("main",))
MAIN = "a" * 40
HEAD = "b" * 40
HOUR = timedelta(hours=1)


def test_a_logs_links_and_tags():
    log = """\
wandb: 🚀 View run at \x1b[34m\x1b[4mhttps://wandb.ai/Lab/trainer/runs/a1b2c3d4\x1b[0m
wandb: 🚀 View run calm-sun-3 at: https://wandb.ai/lab/trainer/runs/a1b2c3d4/workspace?nw=x
[rank0]: wandb: View run at https://forge.coreweave.com/wandb/lab/my%20trainer/runs/e5-f6.
See (http://wandb.corp:8080/lab/trainer/runs/g7) and https://wandb.ai/wandb/examples/runs/h8
wandb: ⭐️ View project at https://wandb.ai/lab/trainer
https://github.com/acme/trainer/actions/runs/12 https://git.corp/acme/trainer/actions/runs/12
WANDB_TAGS:  no-tag-4-g1a2b3c4,pr-321
WANDB_TAGS: no-tag-4-g1a2b3c4 pr-321
Job IDs: 7101 7102
"""
    found = read_log(BytesIO(log.encode())).wandb
    assert found.links == [
        ("wandb.ai", "lab/trainer", "a1b2c3d4"),
        ("forge.coreweave.com", "lab/my trainer", "e5-f6"),
        ("wandb.corp:8080", "lab/trainer", "g7"),
        ("wandb.ai", "wandb/examples", "h8"),
    ]
    assert (found.tag_sets, found.experiments) == ([["no-tag-4-g1a2b3c4", "pr-321"]], 2)


def test_a_summary_keeps_results_and_no_bookkeeping():
    summary = {
        "_runtime": 9,
        "_step": 3,
        "_wandb": {"runtime": 9},
        "train/global_step": 3,
        "train/epoch": 1,
        "train/learning_rate": 0.1,
        "ok": True,
        "text": "12",
        "list": [1],
        "table": {"_type": "table", "nrows": 4},
        "eval": {"loss": 0.5},
        "loss": "NaN",
        "kl": "-Infinity",
        "huge": 10**400,
        "reward": {"max": 2},
    }
    assert contents.curve_keys(summary, CHOSEN) == ["reward", "kl", "loss"]
    assert contents.summary_of(summary, []) == {
        "eval.loss": 0.5,
        "reward.max": 2,
        **dict.fromkeys(["loss", "kl", "huge"]),
    }

    many = contents.summary_of({f"m{n}": n for n in range(3000)} | {"z": 1}, ["z"])
    assert (len(many), many["z"]) == (contents.MAX_SUMMARIES, 1)


def test_a_curve_is_thinned_and_knows_a_stray_nan_from_divergence():
    rows = [{"_step": step, "kl": step} for step in range(500)]
    curve = contents.curve_of(rows[::-1], "kl")
    assert (len(curve.steps), curve.steps) == (contents.MAX_POINTS, curve.values)

    assert not contents.curve_of([*rows, {"_step": 500, "kl": "NaN"}], "kl").ends_in_nan
    assert contents.curve_of(rows[:400] + [row | {"kl": math.nan} for row in rows[400:]], "kl").ends_in_nan
    assert contents.curve_of([{"_step": 1, "kl": {"_type": "histogram"}}, {"kl": 1}], "kl") is None


def identity(chosen=CHOSEN, **values):
    return contents.identity_of({key: {"value": value} for key, value in values.items()}, "", chosen)


def test_seeds_share_an_identity_and_experiments_do_not():
    def of_seed(seed):
        ppo = {"exp_name": f"ppo_seed{seed}", "model_name": "gpt2", "seed": seed, "lr": 0.1}
        return identity(ppo=ppo, logging_dir=f"runs/Jan0{seed}", master_port=seed, hub_token="abcdef")

    assert of_seed(1) == ("ppo (gpt2)", "1", {"ppo.lr": "0.1"})
    assert of_seed(2) == of_seed(1)._replace(seed="2")
    assert identity(output_dir="out/sft_guanaco", _name_or_path="opt").experiment == "sft_guanaco (opt)"
    assert identity(output_dir="/tmp/x81k2").experiment == "training"

    chosen = config.Wandb(project="a/b", experiment_keys=("size",), ignored_keys=("fold",))
    assert identity(chosen, size=7, fold=1, exp_name="x") == ("7", "", {"size": "7"})


def seen(*tags, commit="", after=HOUR):
    return Seen("r", frozenset(tags), commit, NOW + after)


ON_MAIN = Known(KnownCommit(MAIN, NOW))
PULL = Claimant(5000, NOW, NOW, NOW + 2 * HOUR, False, 3, HEAD, may_be_strangers=True)
PUSH = Claimant(6000, NOW, NOW, NOW + 2 * HOUR, True, None, MAIN)


def linking(claimant):
    return replace(claimant, linked=frozenset("r"))


def tagging(claimant, *tags):
    return replace(claimant, tag_sets=(frozenset(tags),))


@pytest.mark.parametrize(
    ("run", "claimants", "known", "whose"),
    [
        (seen(commit=MAIN), [], ON_MAIN, "default"),
        (seen("v1-2-gaaaaaaa", "pr-2"), [], ON_MAIN, "default"),
        (seen("main"), [], Known(), "default"),
        (seen(), [linking(PUSH)], Known(), "default"),
        (seen(), [], Known(), None),
        (seen(commit=HEAD), [], Known(KnownCommit(HEAD, NOW, 3)), 3),
        (seen("pr-3", commit=HEAD), [], Known(open_pull_request=3), 3),
        (seen("ci", commit=HEAD), [tagging(PULL, "ci")], Known(), 3),
        (seen("ci", commit="c" * 40), [tagging(PULL, "ci")], Known(), None),
        (seen("run-5000"), [tagging(PULL, "run-5000")], Known(), 3),
        (seen("pr-3", after=100 * HOUR), [tagging(PULL, "pr-3")], Known(), None),
        # A pull request dresses its run up as the default branch's.
        (seen("main", commit=MAIN), [linking(PULL)], ON_MAIN, 3),
        (seen("v1-2-gaaaaaaa"), [tagging(PULL, "v1-2-gaaaaaaa")], ON_MAIN, 3),
        (seen("main"), [tagging(PULL, "main")], Known(), None),
        (seen("main", commit=HEAD), [], Known(KnownCommit(HEAD, NOW, 3)), 3),
        (seen("main", "pr-3", commit=MAIN), [], ON_MAIN._replace(open_pull_request=3), None),
        (seen(commit=MAIN), [linking(replace(PULL, pull_request=None))], ON_MAIN, None),
        # Or takes the default branch's for its own.
        (seen(commit=MAIN), [linking(PULL), linking(PUSH)], ON_MAIN, "default"),
        (seen(commit=MAIN, after=-HOUR), [linking(PULL)], ON_MAIN, "default"),
        # A run on the default branch tests other code.
        (seen(commit=HEAD), [linking(PUSH)], Known(), None),
        (seen(), [linking(replace(PUSH, checked_out=HEAD))], Known(), None),
        (seen("v1-2-gbbbbbbb", commit=MAIN), [], ON_MAIN, None),
    ],
)
def test_whose_a_run_is(run, claimants, known, whose):
    for in_order in (claimants, claimants[::-1]):
        place = place_of(run, in_order, known, CHOSEN)
        assert ("default" if place.on_default else place.pull_request) == whose


def test_a_commit_alone_can_be_made_to_say_nothing():
    strict = CHOSEN.model_copy(update={"by_commit": False})
    assert not place_of(seen(commit=MAIN), [], ON_MAIN, strict).at
    assert place_of(seen("main", commit=MAIN), [], ON_MAIN, strict).on_default


@pytest.mark.parametrize(
    "text", ["lab/trainer", " https://wandb.ai/lab/trainer/", "https://forge.coreweave.com/wandb/Lab/trainer"]
)
def test_a_project_may_be_pasted(text):
    assert config.Wandb(project=text).path == "lab/trainer"


@pytest.mark.parametrize(
    ("toml", "cure"),
    [
        ("[wandb]\nproject = 'a/b'", "double brackets"),
        ("[[wandb]]\nproject = 'trl'", "ENTITY/PROJECT"),
        ("[[wandb]]\nproject = 'a/*'", "ENTITY/PROJECT"),
    ],
)
def test_a_mistake_in_the_settings_names_its_cure(toml, cure):
    with pytest.raises(UserError, match=cure):
        settings_file.parse(toml.encode())


@pytest.mark.parametrize(
    "url", ["wandb.corp", "https://me:hunter2@wandb.corp", "https://wandb.ai", "http://api.wandb.ai"]
)
def test_an_unusable_address_is_refused_and_not_repeated(monkeypatch, url):
    monkeypatch.setenv("WANDB_BASE_URL", url)
    with pytest.raises(UserError, match="WANDB_BASE_URL") as refusal:
        config.base_url()
    assert "hunter2" not in f"{refusal.value} {config.run_url('a/b', 'c')}"


def test_pages_are_where_the_client_puts_them(monkeypatch):
    assert config.run_url("a/b c", "d") == "https://forge.coreweave.com/wandb/a/b%20c/runs/d"
    monkeypatch.setenv("WANDB_BASE_URL", "https://api.wandb.corp/")
    assert {"app.wandb.corp", "wandb.ai", "forge.coreweave.com"} <= config.known_hosts()
