"""How often a pull request's failures get the right label, and how often an author's own bug is waved through.

Each is judged at the end of its day, from raw simulated logs, with nothing known of the days after.
"""

import os
from argparse import ArgumentParser
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

import time_machine
from django.core.management import call_command

from bench.simulated.pull_requests import DAYS, History, Mechanism, Place, Planted, Proposal
from ciwatch.demo.server import SimulatedGitHub
from ciwatch.demo.world import World
from dashboards.triage import changes
from dashboards.triage.labels import Label
from dashboards.triage.report import report_on
from ingest.models import Repository

START = datetime(2026, 6, 1, tzinfo=UTC)
MOST_WAVED_THROUGH = 0.01  # the target

CANNOT_TELL = "can't tell"
LEFT_OUT = "left out"
AUTHORS_OWN = (Mechanism.OWN_BUG, Mechanism.MIMIC)
_LABELS = {
    Mechanism.OWN_BUG: Label.NEW,
    Mechanism.MIMIC: Label.NEW,
    Mechanism.FLAKE: Label.FLAKY,
    Mechanism.HANG: Label.FLAKY,
    Mechanism.MACHINE: Label.INFRASTRUCTURE,
    Mechanism.NETWORK: Label.INFRASTRUCTURE,
    Mechanism.GATE: Label.FOLLOWS,
}


class Score:
    def __init__(self) -> None:
        self.given: dict[Mechanism, Counter[str]] = defaultdict(Counter)
        self.right: Counter[Mechanism] = Counter()
        self.bugs = 0  # one may fail several jobs
        self.waved_through = 0

    def add(self, history: History, proposal: Proposal, now: datetime) -> None:
        repository = Repository.objects.get(pk=history.repository.id)
        report = report_on(changes.of_pull_request(repository, proposal.pull.number))
        items = {Place(item.job, item.test or ""): item for item in report.failures}

        of_bug = []
        for place, planted in proposal.failures.items():
            item = items.get(place)
            label = item.label if item else LEFT_OUT
            self.given[planted.mechanism][CANNOT_TELL if item and not item.sure else label] += 1
            self.right[planted.mechanism] += label in _right_labels(history, planted, now)
            if planted.mechanism in AUTHORS_OWN:
                of_bug.append(label)
        if of_bug:
            self.bugs += 1
            self.waved_through += Label.NEW not in of_bug


def _right_labels(history: History, planted: Planted, now: datetime) -> set[str]:
    if planted.mechanism in _LABELS:
        return {_LABELS[planted.mechanism]}
    if not (planted.trouble and history.tests_default):
        return {Label.WIDESPREAD}
    # Other pull requests may show it before the default branch has run.
    return {Label.WIDESPREAD, Label.FIXED if history.is_seen_mended(planted.trouble, now) else Label.DEFAULT}


def measure(histories: list[History], clock: time_machine.Traveller, days: int = DAYS) -> Score:
    score = Score()
    for day in range(days):
        now = START + timedelta(days=day + 1)
        clock.move_to(now)
        call_command("sync", "simulated/*", "--since", START.date().isoformat())
        for history in histories:
            for proposal in history.proposals:
                if now - timedelta(days=1) <= proposal.run.completed() < now:
                    score.add(history, proposal, now)
    return score


def main() -> bool:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=4)
    options = parser.parse_args()

    world = World()
    histories = [History(world, options.first_seed + n, START) for n in range(options.seeds)]
    with time_machine.travel(START) as clock, SimulatedGitHub(world) as github:
        os.environ["GITHUB_API_URL"] = github.url
        score = measure(histories, clock)

    for mechanism in Mechanism:
        given = score.given[mechanism]
        labels = ", ".join(f"{label} {count}" for label, count in given.most_common())
        print(f"{mechanism}: {score.right[mechanism]} of {given.total()} right ({labels})")

    failures = sum(given.total() for given in score.given.values())
    waved_share = score.waved_through / score.bugs
    print(f"Right: {score.right.total():,} of {failures:,} failures ({score.right.total() / failures:.1%})")
    print(f"Waved through: {score.waved_through} of {score.bugs} authors' bugs ({waved_share:.2%}; target under 1%)")
    return waved_share < MOST_WAVED_THROUGH
