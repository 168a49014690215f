"""How near the advice comes: each simulated workflow is pulled, changed as advised, and then really run that way.

The predicted median is compared with that of a long period afterwards, with other runs at other times.
"""

import os
from argparse import ArgumentParser
from contextlib import redirect_stdout
from datetime import UTC, datetime
from io import StringIO
from itertools import count
from statistics import median
from typing import NamedTuple

import time_machine
from django.core.management import call_command

from bench.simulated.workflows import Design, Period, Suite
from ciwatch.demo.server import SimulatedGitHub
from ciwatch.demo.stage import Stage
from dashboards.workflows.advice.report import advice_of
from dashboards.workflows.advice.shapes import AdvisedChange, Suggestion

END = datetime(2026, 6, 1, 6, tzinfo=UTC)
DAYS_AFTER = 120
LARGEST_ERROR = 0.15  # the target


class Result(NamedTuple):
    suggestion: Suggestion
    real_s: float

    @property
    def error(self) -> float:
        return self.suggestion.after_p50_s / self.real_s - 1


def _played(design: Design, seed: int, **options: int) -> Period:
    stage = Stage(END)
    stage.world.ids = count((seed + 1) * 10**6)
    stage.dice.seed(f"{seed} {options}")
    period = Period(design, stage, f"project-{seed}", **options)
    stage.play()
    return period


def _deal(suite: Suite, shards: int) -> None:
    """As a team would with a durations file: longest first, each to the shard that has least."""
    suite.shards = [[] for _ in range(shards)]
    for test in sorted(suite.tests, key=suite.tests.__getitem__, reverse=True):
        min(suite.shards, key=lambda shard: sum(map(suite.tests.__getitem__, shard))).append(test)


def _follow(design: Design, change: AdvisedChange) -> None:
    for suite in filter(None, map(design.suite, change.jobs)):
        if change.kind == "sooner":
            suite.needs.discard(change.without or "")
        else:
            _deal(suite, len(suite.shards) * (2 if change.kind == "split" else 1))


def measure(seed: int) -> list[Result]:
    """One for each suggestion, which is followed on top of those before it."""
    design = Design.drawn(seed)
    before = _played(design, seed)
    with time_machine.travel(END), SimulatedGitHub(before.stage.world) as github:
        os.environ["GITHUB_API_URL"] = github.url
        name = before.repository.full_name
        call_command("sync", name, "--logs", "all" if design.seen == "durations" else "none")
        advice = advice_of(before.workflow.id)
        with redirect_stdout(StringIO()):
            call_command("repo", "remove", name)

    results = []
    for suggestion in advice.suggestions if advice else []:
        for change in suggestion.changes:
            _follow(design, change)
        results.append(Result(suggestion, _played(design, seed, days=DAYS_AFTER).median_s()))

    label = f"{seed}: {design.pool}, {design.seen} known:"
    for result in results:
        minutes = [seconds / 60 for seconds in (result.suggestion.before_p50_s, result.suggestion.after_p50_s)]
        figures = f"from {minutes[0]:.0f} to {minutes[1]:.0f} min, and really {result.real_s / 60:.0f}"
        print(f"{label} {result.suggestion.action}: {figures} ({result.error:+.1%})")
    if not results:
        print(label, *(advice.notes if advice else []))
    return results


def main() -> bool:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1008)
    parser.add_argument("--seeds", type=int, default=27)
    options = parser.parse_args()

    by_seed = [measure(options.first_seed + number) for number in range(options.seeds)]
    errors = [abs(result.error) for results in by_seed for result in results]
    within = sum(error <= LARGEST_ERROR for error in errors)
    print(f"Advised: {sum(map(bool, by_seed))} of {len(by_seed)} workflows, with {len(errors)} suggestions")
    print(f"Within {LARGEST_ERROR:.0%}: {within}; median error {median(errors):.1%}, worst {max(errors):.1%}")
    return within == len(errors)
