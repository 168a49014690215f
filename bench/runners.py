"""On simulated fleets: how often a bad machine is found or a healthy one accused, and how well the what-if predicts."""

from argparse import ArgumentParser
from statistics import fmean, median

from bench.simulated import fleets
from dashboards.queue.machines import Machine, observe
from dashboards.queue.replay import mean_wait
from dashboards.queue.suspects import suspects


def prediction_error(seed: int) -> float:
    """Of the mean wait with one more runner, as a share of what really follows."""
    fleet = fleets.Queueing(seed)
    seen = fleet.play()
    predicted = mean_wait(seen, [*observe(seen), Machine("new", frozenset({"gpu"}))]) or 0
    return predicted / fmean(demand.wait for demand in fleet.play(extra_runners=1)) - 1


def main() -> bool:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--fleets", type=int, default=400)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.fleets)
    named = {
        bad: [{each.runner for each in suspects(fleets.health(seed, bad))} for seed in seeds] for bad in (True, False)
    }
    found = fmean("m0" in each for each in named[True])
    accused = fmean([*(bool(each - {"m0"}) for each in named[True]), *map(bool, named[False])])
    errors = [abs(prediction_error(seed)) for seed in seeds[:100]]
    print(f"bad machine found in {found:.1%} of {len(seeds)} fleets")
    print(f"a healthy machine accused in {accused:.2%} of {2 * len(seeds)} fleets")
    print(f"one more runner, {len(errors)} fleets: median error {median(errors):.1%}, worst {max(errors):.1%}")
    return found >= 0.95 and accused <= 0.01 and max(errors) <= 0.2
