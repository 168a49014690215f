"""Precision and recall of the flaky-test judgement, from raw simulated logs, beside the one-commit rule."""

import os
from argparse import ArgumentParser
from collections import Counter

from django.core.management import call_command
from django.utils import timezone

from bench.simulated.flakes import DAYS, History
from ciwatch.demo.server import SimulatedGitHub
from ciwatch.demo.world import World
from dashboards.flaky.report import flaky
from dashboards.kit.scope import Scope

WINDOW = f"{DAYS + 2}d"


def main() -> bool:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=12)
    options, world = parser.parse_args(), World()
    histories = [History(world, options.first_seed + n, timezone.now()) for n in range(options.seeds)]
    with SimulatedGitHub(world) as github:
        os.environ["GITHUB_API_URL"] = github.url
        call_command("sync", "simulated/*", "--since", WINDOW)
    totals: dict[str, Counter[str]] = {"ciwatch": Counter(), "one-commit rule": Counter()}
    for history in histories:
        rows, truth = flaky(Scope.of({"repo": history.repository.full_name, "since": WINDOW})).tests, history.truth
        ours = {row.id for row in rows if row.state in ("flaky", "recovered")}
        wanted = {test for test, times in truth.flakes.items() if times >= 3}
        for tally, named in zip(totals.values(), (ours, truth.by_the_one_commit_rule()), strict=True):
            tally.update(
                named=len(named), right=len(named & truth.flaky), wanted=len(wanted), found=len(named & wanted)
            )
        print(f"seed {history.seed}: wrongly named {sorted(ours - truth.flaky)}, missed {sorted(wanted - ours)}")
    print(f"{sum(len(each.repository.jobs) for each in histories):,} jobs")
    for name, t in totals.items():
        print(
            f"{name}: precision {t['right'] / t['named']:.3f} ({t['right']}/{t['named']}),",
            f"recall {t['found'] / t['wanted']:.3f} ({t['found']}/{t['wanted']})",
        )
    tally = totals["ciwatch"]
    return tally["right"] >= 0.98 * tally["named"] and tally["found"] >= 0.95 * tally["wanted"]
