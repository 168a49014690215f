"""A project like TRL: jobs on the simulated GitHub, and their runs in the simulated Weights & Biases."""

import random
from datetime import timedelta

import pytest

from ciwatch.demo.training import SimulatedRun, learning_curve
from ciwatch.demo.wandb_server import SimulatedWandb
from ciwatch.demo.world import Step
from tests.support.building import NAME, report

PROJECT = "lab/trainer"
SETTINGS = f"[[wandb]]\nproject = '{PROJECT}'\n"
HOUR = timedelta(hours=1)
REWARD = "env/reward_mean"
KL = "objective/kl"


@pytest.fixture
def wandb(monkeypatch):
    with SimulatedWandb([], page_size=4) as server:
        server.empty_projects.add(PROJECT)
        monkeypatch.setenv("WANDB_BASE_URL", server.url)
        monkeypatch.setenv("WANDB_API_KEY", server.key)
        yield server


@pytest.fixture
def lab(project, wandb, configure):
    configure(SETTINGS)
    return Lab(project, wandb)


class Lab:
    def __init__(self, project, wandb):
        self.project = project
        self.wandb = wandb
        self.on_comment = project.remote.workflow("Benchmark on Comment")

    def train(self, at, sha, tags=(), seeds=(1, 2, 3), reward=2.4, experiment="ppo", config=None, **options):
        made = []
        for seed in seeds:
            name = f"run{len(self.wandb.runs)}"
            dice = random.Random(name)
            curves = {REWARD: learning_curve(dice, 0.3, reward, 0.01), KL: learning_curve(dice, 0, 6, 0.01)}
            own = {"trl_ppo_trainer_config": {"exp_name": experiment, "seed": seed, "lr": 0.1} | (config or {})}
            made.append(SimulatedRun(PROJECT, name, at, 2 * HOUR, own, curves, list(tags), sha, **options))
            self.wandb.runs.append(made[-1])
        return made

    def main(self, at, **options):
        """Started by hand. TRL's script also tags the pull request that the commit came from."""
        sha = self.project.push(at).sha
        return self.train(at + HOUR, sha, [f"v0.7-3-g{sha[:7]}", "pr-7"], **options)

    def request(self, at, experiments=1, pull=None, lines=()):
        """A comment asks for a benchmark. Returns the pull request and the tags."""
        pull = pull or self.project.remote.pull(at - HOUR, f"Proposal of {at:%d %H:%M}", fork=True)
        tags = [f"no-tag-4-g{pull.head[:7]}", f"pr-{pull.number}"]
        job_ids = " ".join(str(7100 + n) for n in range(experiments))
        log = [f"Job IDs: {job_ids}", f"WANDB_TAGS: {' '.join(tags)}", "Submitted batch job 7199", *lines]
        job = self.project.job(at, Step("Run benchmark", 90, log))
        self.project.remote.run(self.on_comment, "issue_comment", at, [job], pull)
        return pull, tags

    def pull(self, at, **options):
        pull, tags = self.request(at)
        return pull, self.train(at + HOUR, pull.head, tags, **options)


def verdict(pull):
    return report("training", "--repo", NAME, "--pr", pull.number)["commits"][0]


def said(pull):
    found = verdict(pull)
    return found["outcome"], found["answer"]
