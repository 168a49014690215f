"""How often a bisection names the right commit, and in how many runs, beside plain bisection with and without repeats.

The ranges are simulated. A peer skips a commit that says nothing, as `git bisect skip` does, at the cost of one run.
"""

from argparse import ArgumentParser
from collections.abc import Callable
from functools import partial
from statistics import mean
from typing import NamedTuple

from bench.simulated.breaks import Break, Kind
from dashboards.bisection.search.belief import Belief
from dashboards.bisection.search.forecast import forecast
from dashboards.bisection.search.noise import Reading, Verdict

LEAST_RIGHT = 0.97
MOST_RUNS = 0.5  # of those that three repeats take
BUDGET = 30  # runs
FORECASTS = 100

KINDS = (
    Kind("A commit breaks a job"),  # the targets are for this one
    Kind("With no suspects", has_suspects=False),
    Kind("The commit before the culprit does not build", is_hidden=True),
    Kind("The environment changed", is_environment=True),
    Kind("The break shows in only 70% of runs", miss=0.3),
    Kind("A benchmark moves by 4 deviations", step=4),
    Kind("By 8, and both levels have since moved by up to 12", step=8, drift=12),
    Kind("A benchmark moves by 2 deviations", step=2),
)


class Result(NamedTuple):
    onsets: range  # that are named. Empty if the budget ran out
    runs: int


def by_belief(case: Break) -> Result:
    readings: list[Reading] = []
    while (position := Belief(case.question, readings).next_position) is not None and len(readings) < BUDGET:
        readings.append(case.run(position))
    answer = Belief(case.question, readings).answer
    return Result(range(answer.first, answer.last + 1) if answer else range(0), len(readings))


def by_halves(case: Break, repeats: int) -> Result:
    """A job is good if it passes once, which suits flakes better than a majority does. A benchmark needs a majority."""
    good = 0
    bad = case.commits
    runs = 0
    skipped = set()
    while left := [position for position in range(good + 1, bad) if position not in skipped]:
        position = left[len(left) // 2]
        verdicts = [case.run(position).verdict]
        if verdicts == [Verdict.SILENT]:
            skipped.add(position)
        else:
            verdicts += [case.run(position).verdict for _ in range(repeats - 1)]
            passes = verdicts.count(Verdict.GOOD)
            if passes > (verdicts.count(Verdict.BAD) if case.kind.step or case.kind.miss else 0):
                good = position
            else:
                bad = position
        runs += len(verdicts)
    return Result(range(good + 1, bad + 1), runs)


class Score(NamedTuple):
    right: float
    wrong: float
    runs: float


def score(method: Callable[[Break], Result], kind: Kind, seeds: range) -> Score:
    """Right is the culprit alone, or, where no run can tell, with the commit before it. The rest is undecided."""
    right = 0
    wrong = 0
    runs = []
    for seed in seeds:
        case = Break(kind, seed)
        result = method(case)
        right += result.onsets == range(case.onset - kind.is_hidden, case.onset + 1)
        wrong += bool(result.onsets) and case.onset not in result.onsets
        runs.append(result.runs)
    return Score(right / len(seeds), wrong / len(seeds), mean(runs))


METHODS: dict[str, Callable[[Break], Result]] = {
    "ciwatch": by_belief,
    "plain": partial(by_halves, repeats=1),
    "three repeats": partial(by_halves, repeats=3),
}


def main() -> bool:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=200_000)
    parser.add_argument("--seeds", type=int, default=4000)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)

    scores = {}
    for kind in KINDS:
        print(kind.name)
        for name, method in METHODS.items():
            scores[kind, name] = found = score(method, kind, seeds)
            print(f"  {name:14} {found.right:6.1%} right, {found.wrong:6.1%} wrong, {found.runs:5.1f} runs")

    cases = [Break(KINDS[0], seed) for seed in seeds[:FORECASTS]]
    expected = mean(forecast(case.question).runs for case in cases)
    taken = mean(by_belief(case).runs for case in cases)
    print(f"Forecast for the first {len(cases)}: {expected:.1f} runs; they took {taken:.1f}")

    ours = scores[KINDS[0], "ciwatch"]
    share = ours.runs / scores[KINDS[0], "three repeats"].runs
    print(f"{ours.right:.1%} right, in {share:.1%} of the runs of three repeats")
    return ours.right >= LEAST_RIGHT and share <= MOST_RUNS
