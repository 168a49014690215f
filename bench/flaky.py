"""Precision and recall of the flaky-test judgement, from raw simulated logs, beside the one-commit rule."""

import os
from argparse import ArgumentParser
from dataclasses import dataclass

from django.core.management import call_command
from django.utils import timezone

from bench.simulated.flakes import DAYS, History
from ciwatch.demo.server import SimulatedGitHub
from ciwatch.demo.world import World
from dashboards.flaky.report import flaky
from dashboards.kit.scope import Scope

WINDOW = f"{DAYS + 2}d"

# The targets.
LEAST_PRECISION = 0.98
LEAST_RECALL = 0.95


@dataclass
class Score:
    named: int = 0
    right: int = 0
    wanted: int = 0
    found: int = 0

    def add(self, named: set[str], flaky: set[str], wanted: set[str]) -> None:
        self.named += len(named)
        self.right += len(named & flaky)
        self.wanted += len(wanted)
        self.found += len(named & wanted)

    @property
    def precision(self) -> float:
        return self.right / self.named

    @property
    def recall(self) -> float:
        return self.found / self.wanted

    def __str__(self) -> str:
        precision = f"precision {self.precision:.3f} ({self.right}/{self.named})"
        return f"{precision}, recall {self.recall:.3f} ({self.found}/{self.wanted})"


def _named_by_ciwatch(history: History) -> dict[str, str]:
    """Each with its commonest error."""
    scope = Scope.of({"repo": history.repository.full_name, "since": WINDOW})
    return {row.id: row.error for row in flaky(scope).tests if row.state in ("flaky", "recovered")}


def main() -> bool:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=200)
    parser.add_argument("--seeds", type=int, default=12)
    options = parser.parse_args()

    world = World()
    histories = [History(world, options.first_seed + n, timezone.now()) for n in range(options.seeds)]
    with SimulatedGitHub(world) as github:
        os.environ["GITHUB_API_URL"] = github.url
        call_command("sync", "simulated/*", "--since", WINDOW)

    ours = Score()
    one_commit_rule = Score()
    for history in histories:
        truth = history.truth
        named = _named_by_ciwatch(history)
        wanted = set(truth.flakes)  # each that failed at all
        ours.add(set(named), truth.flaky, wanted)
        one_commit_rule.add(truth.by_the_one_commit_rule(), truth.flaky, wanted)

        wrong = {test: named[test] for test in sorted(named.keys() - truth.flaky)}
        missed = {test: truth.flakes[test] for test in sorted(wanted - named.keys())}
        print(f"seed {history.seed}: wrongly named {wrong}; missed, with how often each flaked, {missed}")

    jobs = sum(len(history.repository.jobs) for history in histories)
    print(f"{jobs:,} jobs")
    print(f"ciwatch: {ours}")
    print(f"one-commit rule: {one_commit_rule}")
    return ours.precision >= LEAST_PRECISION and ours.recall >= LEAST_RECALL
